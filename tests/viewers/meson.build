foreach name : ['html', 'profiles']
  test('viewers-' + name, report_python,
    args: ['-B', files('test_@0@.py'.format(name))],
    env: {
      'TOOL': gpushim.full_path(),
      'PYTHONPATH': '@0@/tests/report:@0@/scripts'.format(meson.project_source_root()),
    },
    depends: gpushim,
    suite: 'viewers',
    timeout: 300)
endforeach
