behaviour = executable('behaviour', 'main.c',
  'batches.c', 'bounds.c', 'captures.c', 'codes.c', 'contexts.c', 'faults.c', 'identity.c',
  'kinds.c', 'neighbour.c', 'ordering.c', 'other_memory.c', 'pageable.c', 'pageable_order.c',
  'pressure.c', 'poison.c', 'protection.c', 'sharing.c', 'waiting.c', 'zeros.c',
  dependencies: [kit, dl])

ways = sanitized ? {} : {'simulated': [], 'real': ['--real'], 'real-shipped': ['--real', '--shim']}
foreach name, library : tested_libraries
  ways += {'simulated-' + name: ['--shim', '--library', library, sanitized ? '--once' : []]}
endforeach

foreach way, flags : ways
  test(way, find_program('run.py'), args: ['--build', meson.project_build_root(), flags],
    depends: [behaviour, libgpushim, gpushim], suite: 'behaviour', timeout: 300,
    priority: 1, is_parallel: not way.startswith('real'))
endforeach
