random_programs = executable('random', 'random.c', 'program.c', dependencies: kit)
differential = find_program('run.py')
differential_args = ['--build', meson.project_build_root()]
sanitized = get_option('b_sanitize') != 'none'

test('simulated', differential,
  args: [differential_args, '--library', libgpushim_checked, sanitized ? '--programs=100' : []],
  depends: [random_programs, gpushim], suite: 'differential', timeout: 300)
test('simulated-barrier', differential,
  args: [differential_args, '--library', libgpushim_checked, '--barrier',
         sanitized ? '--programs=30' : '--programs=300'],
  depends: [random_programs, gpushim], suite: 'differential', timeout: 300)
foreach check : ['guard', 'digest']
  test('simulated-' + check, differential,
    args: [differential_args, '--library', libgpushim_checked, '--check', check,
           sanitized ? '--programs=10' : '--programs=30'],
    depends: [random_programs, gpushim], suite: 'differential', timeout: 300)
endforeach
test('real', differential, args: [differential_args, '--real'],
  depends: [random_programs, gpushim, libgpushim], suite: 'differential', timeout: 900,
  is_parallel: false)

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

under_shim = {
  'LD_LIBRARY_PATH': fs.parent(sim_library.full_path()),
  'LD_PRELOAD': libgpushim_checked.full_path(),
  'GPUSHIM_REPORT': 'none',
}
# It has one thread, and ThreadSanitizer would take minutes over its thousands of processes.
if get_option('b_sanitize') != 'thread'
  test('inject', executable('inject', 'inject.c', dependencies: kit),
    env: under_shim + {'GPUSHIM_CACHE_LIMIT': '14M'},
    depends: libgpushim_checked, suite: 'differential', timeout: 300)
endif
test('stress', executable('stress', 'stress.c', dependencies: kit),
  args: sanitized ? '200000' : '10000000', env: under_shim,
  depends: libgpushim_checked, suite: 'differential', timeout: 300)
