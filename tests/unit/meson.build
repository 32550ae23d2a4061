# The library with its assertions on, which also runs pool_check as it goes.
libgpushim_checked = shared_library('gpushim-checked', shim_sources, kwargs: shim_settings,
  override_options: ['b_ndebug=false'])
custom_target('checked-unwind', input: private_unwind, output: 'libgpushim-unwind.so',
  command: ['cp', '@INPUT@', '@OUTPUT@'], build_by_default: true)

model_heap = declare_dependency(sources: [files('heap.c'), pool_sources],
  include_directories: [shim_include, include_directories('.')])

test('pool', executable('pool', 'pool.c', dependencies: model_heap,
  override_options: ['b_ndebug=false']), suite: 'unit')
test('options', executable('options', 'options.c', options_source,
  include_directories: shim_include), suite: 'unit')
test('hook-table', find_program('hook_table.py'), args: [cuda_include, libgpushim], suite: 'unit')
