# The test depends on no target: what nvcc compiles is slow to build and of no use without a GPU.
# `meson compile gpu-programs` builds it, here and in examples/ and bench/.
test('programs', find_program('run.py'), args: ['--build', meson.project_build_root()],
  suite: 'gpu', is_parallel: false, timeout: 900)
test('gate', find_program('gate.py'), args: ['--build', meson.project_build_root(), '--timeout=240'],
  suite: 'gpu', is_parallel: false, timeout: 300)
test('objects', find_program('objects.py'), args: ['--build', meson.project_build_root()],
  suite: 'gpu', is_parallel: false, timeout: 300)
test('tensors', find_program('tensors.py'), args: ['--build', meson.project_build_root()],
  suite: 'gpu', is_parallel: false, timeout: 300)
test('kernel-time', find_program('kernel_time.py'),
  args: ['--build', meson.project_build_root(), '--timeout=120'],
  suite: 'gpu', is_parallel: false, timeout: 300)
test('python-frames', find_program('python_frames.py'),
  args: ['--build', meson.project_build_root(), '--timeout=120'],
  suite: 'gpu', is_parallel: false, timeout: 300)
test('hunt', find_program('hunt.py'), args: ['--build', meson.project_build_root(), '--timeout=280'],
  suite: 'gpu', is_parallel: false, timeout: 300)

gpu_programs = []
if not nvcc.found()
  subdir_done()
endif

nvcc_command = [
  nvcc, '@INPUT@', '-o', '@OUTPUT@', '-MD', '-MF', '@DEPFILE@', '-std=c++17',
  '-I' + meson.project_source_root() / 'examples', '-g', '-Xlinker=--build-id',
  '-arch=' + get_option('gpu_arch'),
]

nvcc_path = run_command('realpath', nvcc.full_path(), check: true).stdout().strip()
toolkit = fs.parent(fs.parent(nvcc_path))

libraries = ['-lcublas', '-lcufft', '-lcusolver', '-lcurand', '-lcusparse']
foreach name : ['cudnn', 'nccl']
  if fs.is_file(toolkit / 'include' / name + '.h')
    libraries += ['-l' + name, '-DHAS_' + name.to_upper()]
  endif
endforeach

foreach name, recipe : {
  'async': ['async.cu', []],
  'managed': ['managed.cu', []],
  'objects': ['objects.cu', '-lcuda'],
  'planted': ['planted.cu', []],
  'timed': ['timed.cu', []],
  'teardown-static': ['teardown.cu', '-cudart=static'],
  'teardown-shared': ['teardown.cu', '-cudart=shared'],
  'teardown-stripped': ['teardown.cu', ['-cudart=static', '-O2', '-Xlinker=--strip-all']],
  'teardown-libraries': ['teardown_libraries.cu', ['-lcublas', '-lcufft']],
  'pressure': ['pressure.cu', ['-lcuda', '-lcublas']],
  'libraries': ['libraries.cu', libraries],
}
  gpu_programs += custom_target('gpu-' + name, input: recipe[0], output: name,
    command: [nvcc_command, recipe[1]], depfile: name + '.d')
endforeach

foreach prefix : [toolkit / 'extras/CUPTI', toolkit]
  if fs.is_file(prefix / 'include/cupti.h')
    gpu_programs += shared_module('counter', 'counter.c', build_by_default: false,
      c_args: ['-isystem', prefix / 'include', '-isystem', toolkit / 'include'],
      dependencies: cc.find_library('cupti', dirs: prefix / 'lib64'))
    break
  endif
endforeach
