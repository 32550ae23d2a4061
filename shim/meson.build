# What the tool shares with the library: the capture's format and the table of options.
shim_include = include_directories('.')
options_source = files('shared/options.c')

index_source = files('index.c')
pool_source = files('pool.c')

# Apart, so that tests can put one with a bug in its place.
order_sources = {'order': files('order.c'), 'cache': files('cache.c')}

nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: false)
clear_command = [find_program('clear_image.py'), files('clear.ptx')]
has_clear_kernel = nvcc.found() and run_command(clear_command, nvcc, check: false).returncode() == 0
summary('clearing in batches (needs a working nvcc)', has_clear_kernel, bool_yn: true)
clear_image = custom_target(output: 'clear_image.c', capture: true,
  command: [clear_command, has_clear_kernel ? nvcc : []])

# Each group depends only on later ones.
shim_other_sources = [
  # Interposition
  files('entry_' + host_machine.cpu_family() + '.S', 'call.c', 'quick_launch.c', 'lookup.c', 'strangers.c',
        'hook_alloc.c', 'hook_array.c', 'hook_capture.c', 'hook_context.c', 'hook_free.c',
        'hook_late.c', 'hook_launch.c', 'hook_copy.c', 'hook_view.c', 'hook_vmm.c',
        'shortage.c', 'transfer.c', 'deep_bind.c'),
  # Bug hunts
  files('hunt/hunt.c', 'hunt/guard.c', 'hunt/digest.c', 'hunt/watch.c',
        'hunt/inspect.c', 'hunt/pointers.c', 'hunt/ptx.c'),
  # The process: start, fork and exit
  files('session.c', 'unseen.c', 'exit_report.c', 'summary.c', 'tool.c'),
  # Kernel time
  files('timing.c', 'activity.c', 'cupti_load.c', 'rivals.c', 'timing_table.c'),
  # Ordering
  files('janitor.c', 'sharing.c', 'evict.c', 'backlog.c', 'clear.c', 'gate.c',
        'context.c', 'driver.c'),
  clear_image,
  # Ledger
  files('ledger.c', 'stopwatch.c', 'timeline.c', 'kernels.c'),
  files('sites.c', 'recall.c', 'modules.c', 'unwind.c'),
  files('nvtx_lookup.c', 'nvtx.c', 'ranges.c', 'python.c', 'python_code.c', 'julia.c', 'named.c'),
  index_source,
  pool_source,
  # Capture
  files('capture.c'),
  # Ground
  files('books.c', 'image.c', 'loader.c', 'readable.c', 'say.c', 'settings.c', 'table.c'), options_source,
]
shim_sources = [shim_other_sources, order_sources['order'], order_sources['cache']]

# libunwind is never linked: the library loads this copy, which no other library can be given.
libunwind = dependency('libunwind')
private_unwind = custom_target('private-unwind',
  input: libunwind.get_variable(pkgconfig: 'libdir') / 'libunwind.so',
  output: 'libgpushim-unwind.so',
  command: [find_program('private_unwind.py'), '@INPUT@', '@OUTPUT@'],
  install: true,
  install_dir: get_option('libdir'))

bindir_from_libdir = run_command('realpath', '-ms', '--relative-to',
  get_option('prefix') / get_option('libdir'), get_option('prefix') / get_option('bindir'),
  check: true).stdout().strip()

# Link-time optimisation lets one hook run as one function, across these small files.
lto = cc.get_id() == 'gcc' ? ['-flto', '-flto-partition=none'] : []
shim_defines = ['-DBINDIR_FROM_LIBDIR="@0@"'.format(bindir_from_libdir)]
shim_link_args = ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
                  '-Wl,-z,now,-z,nodelete']
shim_settings = {
  'c_args': shim_defines + lto,
  'include_directories': shim_include,
  'dependencies': [cuda_headers, threads, dl,
                   libunwind.partial_dependency(compile_args: true, includes: true)],
  'gnu_symbol_visibility': 'hidden',
  'link_args': shim_link_args + lto,
  'link_depends': [files('exports.map'), private_unwind],
}

libgpushim = shared_library('gpushim', shim_sources, kwargs: shim_settings, install: true)
