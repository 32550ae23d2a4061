sim_model = static_library('model',
  'alloc.c', 'call.c', 'capture.c', 'context.c', 'copy.c', 'exports.c', 'handles.c', 'kernel.c',
  'lookup.c', 'memory.c', 'opaque.c', 'stream.c', 'work.c',
  include_directories: shim_include, dependencies: cuda_headers)

# Like the real driver, it binds its own calls to itself, so no preload sees them.
sim_link_args = [
  '-Wl,-Bsymbolic-functions,--version-script=' + meson.current_source_dir() / 'exports.map']
sim_settings = {'link_whole': sim_model, 'dependencies': [cuda_headers, threads], 'soversion': '1'}
sim_library = shared_library('cuda', kwargs: sim_settings, link_args: sim_link_args)
sim_nvml = shared_library('nvidia-ml', 'nvml.c', soversion: '1',
  link_args: ['-Wl,--no-as-needed', sim_library.full_path()], link_depends: sim_library)
subdir('old')
subdir('future')

# Links libcuda.so.1 without a RUNPATH, so that LD_LIBRARY_PATH picks the simulated driver and
# its absence the real one. The empty header only makes the libraries be built first.
sim_cuda = declare_dependency(
  sources: custom_target('sim-built', output: 'sim_built.h',
    depends: [sim_library, sim_old, sim_future, sim_nvml],
    command: ['true'], capture: true),
  link_args: ['-L' + meson.current_build_dir(), '-l:libcuda.so.1'],
  include_directories: include_directories('.'),
  dependencies: [cuda_headers, threads])
