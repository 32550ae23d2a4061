if nvcc.found()
  foreach prefix : [toolkit / 'extras/CUPTI', toolkit]
    if fs.is_file(prefix / 'include/cupti.h')
      test('cupti-abi', find_program('abi.py'), args: [prefix / 'include', cuda_include],
        suite: 'timing')
      break
    endif
  endforeach
endif

# A sanitizer's runtime has to come first among the preloads, and hooks dlopen.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

mock_cupti = shared_library('cupti', 'mock.c', soversion: '13',
  include_directories: shim_include, dependencies: sim_cuda)
timing_parts = [
  executable('steps', 'steps.c', include_directories: shim_include, dependencies: [kit, dl]),
  shared_module('tap', 'tap.c', dependencies: dl),
  shared_module('profiler', 'profiler.c', link_with: mock_cupti,
    include_directories: shim_include, dependencies: cuda_headers),
]

test('timing', find_program('python3'), args: ['-B', files('test_timing.py')],
  env: {'BUILD': meson.project_build_root(), 'PYTHONPATH': meson.current_source_dir() / '../process'},
  depends: [timing_parts, mock_cupti, libgpushim, gpushim], suite: 'timing', timeout: 120)
