project('gpushim', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2',
                    'b_ndebug=true'])

cc = meson.get_compiler('c')
fs = import('fs')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DGPUSHIM_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat=2', '-Wundef',
    '-Wvla', '-Wwrite-strings', '-Wpointer-arith'),
  language: 'c')
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', '-fno-sanitize-recover=all', language: 'c')
endif

# Only the driver API's header is needed. scripts/setup puts one in .deps where no toolkit has it.
cuda_include = ''
cuda_candidates = [get_option('toolkit_include')]
if cuda_candidates == ['']
  cuda_candidates = [
    meson.project_source_root() / '.deps/cuda/include',
    run_command('sh', '-c', 'printf %s "${CUDA_HOME:-/usr/local/cuda}"', check: true).stdout()
      / 'include',
    '/usr/local/cuda/include',
    '/usr/include',
  ]
endif
foreach dir : cuda_candidates
  if cuda_include == '' and fs.is_file(dir / 'cuda.h') and cc.compiles(
      '#include "@0@"\n_Static_assert(CUDA_VERSION >= 13000, "");'.format(dir / 'cuda.h'))
    cuda_include = dir
  endif
endforeach
if cuda_include == ''
  error('no cuda.h of CUDA 13.0 or later in ' + ', '.join(cuda_candidates)
        + ': run scripts/setup, or pass -Dtoolkit_include=DIR')
endif
summary('cuda.h', cuda_include)
cuda_headers = declare_dependency(
  compile_args: cuda_include == '/usr/include' ? [] : ['-isystem', cuda_include])

cc.has_header('uthash.h', required: true)
threads = dependency('threads')
dl = cc.find_library('dl', required: false)

subdir('shim')
install_headers('include/gpushim.h')
if get_option('tool')
  subdir('report')
  subdir('packaging')
  if get_option('tests')
    subdir('tests')
    subdir('examples')
    subdir('bench')
  endif
  if get_option('tests') or get_option('fuzz')
    subdir('tests/fuzz')
  endif
elif get_option('tests')
  # The tests need the tool, but a library for another system can still be tried on this driver.
  subdir('tests/sim')
endif
