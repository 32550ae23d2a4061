random_programs = executable('random', 'random.c', 'program.c', dependencies: kit)
differential = find_program('run.py')
differential_args = ['--build', meson.project_build_root()]
sanitized = get_option('b_sanitize') != 'none'

test('simulated', differential,
  args: [differential_args, '--library', libgpushim_checked, sanitized ? '--programs=100' : []],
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

foreach bug : sanitized ? [] : ['no-barrier', 'no-owed-wait', 'no-clearing', 'always-private']
  planted = shared_library('gpushim-' + bug,
    custom_target(input: order_source, output: bug + '.c', capture: true,
      command: [find_program('plant.py'), bug, '@INPUT@']),
    kwargs: checked_settings)
  test('finds-' + bug, differential,
    args: [differential_args, '--library', planted, '--planted', '--programs=50'],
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
