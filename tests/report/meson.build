report_tests = ['capture', 'json', 'text', 'frames', 'ids', 'owners', 'suppressions', 'run', 'nvcc']
foreach name : report_tests
  test('report-' + name, find_program('python3'),
    args: ['-B', files('test_@0@.py'.format(name))],
    env: {'TOOL': gpushim.full_path()},
    depends: [gpushim, libgpushim],
    suite: 'report',
    timeout: 300)
endforeach

test('report-names',
  executable('report-names', 'names.c', dependencies: report_dependency),
  suite: 'report')
