# The tool may include only shared/.
shim_include = include_directories('.')
options_source = files('shared/options.c')

hashmap_source = files('base/hashmap.c')
pool_source = files('pool/pool.c')

# Apart, so that tests can put one with a bug in its place.
order_sources = {'order': files('cache/order.c'), 'cache': files('cache/cache.c')}

nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: false)
clear_command = [find_program('cache/clear_image.py'), files('cache/clear.ptx')]
has_clear_kernel = nvcc.found() and run_command(clear_command, nvcc, check: false).returncode() == 0
summary('clearing in batches (needs a working nvcc)', has_clear_kernel, bool_yn: true)
clear_image = custom_target(output: 'clear_image.c', capture: true,
  command: [clear_command, has_clear_kernel ? nvcc : []])

# Folders from the lowest up: see docs/architecture.md.
shim_other_sources = [options_source, hashmap_source, pool_source, clear_image] + files(
  'base/bytemap.c', 'base/cores.c', 'base/elf_image.c', 'base/loader.c', 'base/lock.c', 'base/log.c',
  'base/readable.c', 'base/settings.c', 'base/state.c',
  'driver/driver.c', 'driver/nvml.c',
  'record/capture_writer.c', 'record/kernels.c', 'record/ledger.c', 'record/stopwatch.c',
  'record/floors.c', 'record/refusals.c', 'record/tests.c', 'record/timeline.c',
  'stack/lang/googletest.c',
  'stack/lang/julia.c', 'stack/lang/named.c', 'stack/lang/nvtx.c', 'stack/lang/python.c',
  'stack/lang/python_code.c', 'stack/lang/ranges.c', 'stack/modules.c', 'stack/sites.c',
  'stack/eh_frame.c', 'stack/quick_walk.c', 'stack/stack_cache.c', 'stack/stacks.c',
  'stack/unwind.c',
  'cache/clear.c', 'cache/context.c', 'cache/current.c', 'cache/evict.c', 'cache/footprint.c', 'cache/idle_trim.c',
  'cache/keep.c', 'cache/pinned.c', 'cache/stream_capture.c', 'cache/submit_lock.c', 'cache/suspend.c',
  'cache/thread.c', 'cache/trim.c', 'cache/wait_timer.c',
  'copy/host_side.c', 'copy/staging.c', 'copy/workers.c',
  'exit/exit_report.c', 'exit/fallback_report.c', 'exit/spawn_tool.c', 'exit/teardown.c',
  'hooks/alloc.c', 'hooks/array.c', 'hooks/call.c', 'hooks/contexts.c', 'hooks/copy.c',
  'hooks/free.c', 'hooks/graph.c', 'hooks/hidden_free.c', 'hooks/launch.c', 'hooks/object.c',
  'hooks/async_alloc.c', 'hooks/observer.c', 'hooks/pageable.c', 'hooks/pooled.c',
  'hooks/out_of_memory.c', 'hooks/queries.c', 'hooks/stream.c', 'hooks/transfer.c',
  'hooks/unknown_api.c', 'hooks/vmm.c',
  'check/check.c', 'check/digest.c', 'check/fill.c', 'check/findings.c', 'check/guard.c',
  'check/inspect.c', 'check/inspect_ptx.c', 'check/pointers.c', 'check/watch.c',
  'cupti/activity.c', 'cupti/load.c', 'cupti/other_profilers.c', 'cupti/times.c', 'cupti/timing.c',
  'entry/api.c', 'entry/pytorch.S', 'entry/pytorch.c',
  'entry/deep_bind.c', 'entry/dispatch.c', 'entry/lookup.S', 'entry/lookup.c',
  'entry/getenv.c', 'entry/nvtx_lookup.c',
  'entry/quick_launch.c', 'entry/session.c', 'entry/startup.c',
  'entry/stubs.S', 'entry/stubs.c', 'entry/sudden_exit.c', 'entry/unseen.c',
)
shim_sources = [shim_other_sources, order_sources['order'], order_sources['cache']]

# libunwind is never linked: the library loads this copy, which no other library can be given.
libunwind = dependency('libunwind')
private_unwind = custom_target('private-unwind',
  input: libunwind.get_variable(pkgconfig: 'libdir') / 'libunwind.so',
  output: 'libgpushim-unwind.so',
  command: [find_program('stack/private_unwind.py'), '@INPUT@', '@OUTPUT@'],
  install: true,
  install_dir: get_option('libdir'))

bindir_from_libdir = run_command('realpath', '-ms', '--relative-to',
  get_option('prefix') / get_option('libdir'), get_option('prefix') / get_option('bindir'),
  check: true).stdout().strip()

# Link-time optimisation lets one hook run as one function, across these small files.
lto = cc.get_id() == 'gcc' ? ['-flto', '-flto-partition=none'] : []
shim_defines = ['-DBINDIR_FROM_LIBDIR="@0@"'.format(bindir_from_libdir)]
shim_link_args = ['-Wl,--version-script=' + meson.current_source_dir() / 'entry/exports.map',
                  '-Wl,-z,now,-z,nodelete']
shim_settings = {
  'c_args': shim_defines + lto,
  'include_directories': shim_include,
  'dependencies': [cuda_headers, threads, dl,
                   libunwind.partial_dependency(compile_args: true, includes: true)],
  'gnu_symbol_visibility': 'hidden',
  'link_args': shim_link_args + lto,
  'link_depends': [files('entry/exports.map'), private_unwind],
}

libgpushim = shared_library('gpushim', shim_sources, kwargs: shim_settings, install: true)
