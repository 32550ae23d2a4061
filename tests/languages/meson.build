# An interpreter cannot preload a sanitized library without the sanitizer's runtime.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

language_settings = {
  'c_args': ['-fomit-frame-pointer', '-fno-optimize-sibling-calls'],
  'override_options': ['optimization=0', 'debug=true'],
}
callers = shared_library('callers', 'callers.c', kwargs: language_settings, dependencies: sim_cuda)
language_parts = [gpushim, libgpushim, sim_library, callers,
  executable('restart', 'restart.c', dependencies: dl)]

# The toolkit has NVTX's headers, and so does what scripts/setup fetches.
fetched = meson.project_source_root() / '.deps/nvtx/targets'
foreach directory : [cuda_include, fetched / 'x86_64-linux/include', fetched / 'sbsa-linux/include']
  if fs.is_file(directory / 'nvtx3/nvToolsExt.h')
    nvtx = declare_dependency(compile_args: ['-idirafter', directory], dependencies: [threads, dl])
    language_parts += [
      executable('ranges', 'ranges.c', 'driver_tool.c', kwargs: language_settings,
        link_with: callers, dependencies: [nvtx, sim_cuda]),
      shared_library('rival', 'rival.c', dependencies: nvtx),
      shared_module('driver-with-rival', 'rival.c', link_whole: sim_model, dependencies: nvtx,
        link_args: sim_link_args + ['-Wl,-soname,libcuda.so.1']),
    ]
    break
  endif
endforeach

foreach name : ['python', 'frameworks', 'pytorch', 'ranges', 'julia']
  test('languages-' + name, find_program('python3'),
    args: ['-B', files('test_@0@.py'.format(name))],
    env: {'BUILD': meson.project_build_root(),
          'PYTHONPATH': meson.project_source_root() / 'tests/process'},
    depends: language_parts,
    suite: 'languages',
    timeout: 300)
endforeach
