# The library with its assertions on.
checked_settings = {
  'c_args': shim_defines,
  'include_directories': shim_include,
  'dependencies': shim_settings['dependencies'],
  'gnu_symbol_visibility': 'hidden',
  'override_options': ['b_ndebug=false'],
}
checked_settings += {
  'link_whole': static_library('checked', shim_other_sources, kwargs: checked_settings),
  'link_args': shim_link_args,
  'link_depends': custom_target('checked-unwind', input: private_unwind,
    output: 'libgpushim-unwind.so', command: ['cp', '@INPUT@', '@OUTPUT@']),
}
libgpushim_checked = shared_library('gpushim-checked', order_sources['order'], order_sources['cache'],
  kwargs: checked_settings)

model_heap = declare_dependency(sources: [files('heap.c'), pool_source],
  include_directories: [shim_include, kit_include, include_directories('.')])

test('pool', executable('pool', 'pool.c', 'pool_check.c', dependencies: model_heap,
  override_options: ['b_ndebug=false']), suite: 'unit')
test('index', executable('index', 'index.c', index_source,
  include_directories: [shim_include, kit_include]), suite: 'unit')
test('options', executable('options', 'options.c', options_source,
  include_directories: [shim_include, kit_include]), suite: 'unit')
test('hook-table', find_program('hook_table.py'), args: [cuda_include, libgpushim], suite: 'unit')
