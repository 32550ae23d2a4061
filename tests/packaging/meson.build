# examples/ comes later, so this builds its own copy.
packaged_example = executable('driver', '../../examples/driver.c', dependencies: sim_cuda)

test('install', find_program('python3'),
  args: ['-B', files('test_install.py'), packaged_example, sim_library, cuda_include],
  suite: 'packaging', is_parallel: false, timeout: 600)

test('wheel', find_program('python3'), args: ['-B', files('test_wheel.py'), cuda_include],
  suite: 'packaging', priority: 1, timeout: 600)

if packaging_files.length() > 0
  test('manual', find_program('python3'),
    args: ['-B', files('test_manual.py'), gpushim, meson.project_build_root() / 'packaging'],
    depends: packaging_files, suite: 'packaging', timeout: 120)
endif
