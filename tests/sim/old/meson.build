# The driver of CUDA 11.4, for SIM_VERSION=11040: what came later is not exported.
sim_old = shared_library('cuda', kwargs: sim_settings,
  link_args: ['-Wl,-Bsymbolic-functions,--version-script=' + meson.current_source_dir() / 'exports.map'])
