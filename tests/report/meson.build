# Debian's own Python is the one that sees the readers of JUnit and SARIF that scripts/setup installs.
report_python = find_program('/usr/bin/python3', 'python3')

# examples/ comes later, so this builds its own copy.
own_pool = executable('own-pool', '../../examples/own_pool.c', dependencies: sim_cuda,
  include_directories: '../../include', override_options: ['optimization=0'])

foreach name : ['nvcc', 'frames', 'check', 'baseline', 'diff', 'exports', 'capture', 'json', 'text',
                'labels', 'ids', 'builtin_rules', 'ranks', 'search', 'suppressions', 'run', 'tests',
                'objects', 'footprint', 'answers', 'strays', 'refused', 'live', 'pools', 'growth',
                'compare', 'service', 'scale']
  # These preload the library into programs built without a sanitizer, which none allows.
  preloads = name in ['tests', 'pools', 'check', 'diff', 'strays', 'refused', 'live', 'growth',
                      'compare', 'service']
  test('report-' + name, report_python,
    args: ['-B', files('test_@0@.py'.format(name))],
    env: {'TOOL': gpushim.full_path()},
    depends: [gpushim, libgpushim, sim_library, own_pool],
    suite: preloads ? ['report', 'process'] : 'report',
    timeout: 300)
endforeach
