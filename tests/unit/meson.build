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

model_heap = declare_dependency(sources: [files('shim/pool/heap.c'), pool_source],
  include_directories: [shim_include, kit_include, include_directories('shim/pool')])

# The folders are those of the code that they test.
foreach name, sources : {
  'cores': ['shim/base/cores.c', '../../shim/base/cores.c'],
  'hashmap': ['shim/base/hashmap.c', hashmap_source],
  'lock': ['shim/base/lock.c', '../../shim/base/lock.c'],
  'options': ['shim/shared/options.c', options_source],
  'pool': ['shim/pool/pool.c', 'shim/pool/pool_check.c', 'shim/pool/heap.c', pool_source],
}
  test(name, executable(name, sources, include_directories: [shim_include, kit_include],
    dependencies: threads, override_options: ['b_ndebug=false']), suite: 'unit')
endforeach
test('hook-table', find_program('shim/driver/hook_table.py'), args: [cuda_include, libgpushim],
  suite: 'unit')
