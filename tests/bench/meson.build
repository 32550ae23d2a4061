# A library with a sanitizer cannot be preloaded into a plain program.
if not sanitized
  test('bench', find_program('python3'),
    args: ['-B', files('test_bench.py'), meson.project_build_root()], suite: 'bench', timeout: 120)
endif
