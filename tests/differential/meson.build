random_programs = executable('random', 'random.c', 'program.c', dependencies: kit)
differential = find_program('run.py')
differential_args = ['--build', meson.project_build_root()]
inject = executable('inject', 'inject.c', dependencies: kit)
stress = executable('stress', 'stress.c', dependencies: kit)

many = {'checked': '--programs=300', 'shipped': '--programs=1000'}
foreach name, library : tested_libraries
  foreach mode, flags : {
    'simulated': [sanitized ? '--programs=50' : many[name]],
    'barrier': ['--barrier', sanitized ? '--programs=30' : '--programs=300'],
    'guard': ['--check=guard', sanitized ? '--programs=10' : '--programs=30'],
    'digest': ['--check=digest', sanitized ? '--programs=10' : '--programs=30'],
  }
    test(mode + '-' + name, differential, args: [differential_args, '--library', library, flags],
      depends: [random_programs, gpushim], suite: 'differential', timeout: 300)
  endforeach

  preloaded = {
    'LD_LIBRARY_PATH': fs.parent(sim_library.full_path()),
    'LD_PRELOAD': library.full_path(),
    'GPUSHIM_REPORT': 'none',
  }
  # It has one thread, and ThreadSanitizer would take minutes over its thousands of processes.
  if get_option('b_sanitize') != 'thread'
    test('inject-' + name, inject, env: preloaded + {'GPUSHIM_CACHE_LIMIT': '14M'},
      depends: library, suite: 'differential', timeout: 300)
  endif
  test('stress-' + name, stress, args: sanitized ? '200000' : '10000000', env: preloaded,
    depends: library, suite: 'differential', timeout: 300)
endforeach

test('real', differential, args: [differential_args, '--real'],
  depends: [random_programs, gpushim, libgpushim], suite: 'differential', timeout: 900,
  is_parallel: false)

# Each of these libraries has a bug planted in it, which the random programs must find.
foreach bug : sanitized ? [] : ['no-wait', 'no-barrier', 'no-clearing']
  sources = []
  foreach name, source : order_sources
    sources += custom_target(input: source, output: '@0@-@1@.c'.format(bug, name), capture: true,
      command: [find_program('plant.py'), bug, '@INPUT@'])
  endforeach
  planted = shared_library('gpushim-' + bug, sources, kwargs: checked_settings)
  test('finds-' + bug, differential,
    args: [differential_args, '--library', planted, '--planted', '--programs=50',
           bug == 'no-barrier' ? '--barrier' : []],
    depends: random_programs, suite: 'differential', timeout: 120)
endforeach
