kit_include = include_directories('.')
kit = declare_dependency(
  link_with: static_library('kit', 'kit.c', 'kernels.c',
    include_directories: include_directories('../sim'), dependencies: cuda_headers),
  compile_args: '-DHAS_CLEAR_KERNEL=@0@'.format(has_clear_kernel.to_int()),
  include_directories: kit_include,
  dependencies: sim_cuda)
