hunt_bugs = executable('bugs', 'bugs.c', dependencies: [kit, threads],
  override_options: ['optimization=0', 'debug=true'])

foreach name : ['guard', 'digest', 'records']
  test('hunt-' + name, find_program('python3'), args: ['-B', files('test_@0@.py'.format(name))],
    env: {'BUILD': meson.project_build_root(), 'TOOL': gpushim.full_path(),
          'PYTHONPATH': meson.current_source_dir() / '../report'},
    depends: [hunt_bugs, libgpushim, gpushim], suite: 'hunt', timeout: 120)
endforeach
