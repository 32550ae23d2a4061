# A sanitizer's runtime changes what these tests look at: the loader, malloc, signals and exit.
if get_option('b_sanitize') != 'none' or not add_languages('cpp', native: false, required: false)
  subdir_done()
endif

process_settings = {
  'c_args': ['-fno-optimize-sibling-calls'],
  'include_directories': [shim_include, include_directories('../sim')],
  'override_options': ['optimization=2', 'debug=true'],
}
without_driver = [cuda_headers, threads, dl]
with_driver = [sim_cuda, dl]
runpath = ['-Wl,--enable-new-dtags,-rpath,$ORIGIN/lib']
process_parts = [gpushim, libgpushim, sim_library, sim_old, sim_future]

# Unoptimised, no call in C is a tail call.
process_parts += shared_library('gpushim-O0', shim_sources, kwargs: shim_settings,
  override_options: ['optimization=0'])

scope_back = shared_library('back', 'scope.c', c_args: '-DLAYER=2')
process_parts += shared_library('front', 'scope.c',
  c_args: ['-DLAYER=1', '-fno-optimize-sibling-calls'], dependencies: dl,
  link_args: runpath, link_with: scope_back)

plugins = {}
foreach name, defines : {'plugin1': ['-DPLUGIN=1'], 'plugin2': ['-DPLUGIN=2'],
                         'importer': ['-DPLUGIN=1', '-DIMPORTS_UNKNOWN'],
                         'capturer': ['-DPLUGIN=1', '-DIMPORTS_CAPTURE']}
  plugins += {name: shared_library(name, 'plugin.c', dependencies: with_driver,
    c_args: defines + ['-fno-optimize-sibling-calls'], link_args: '-Wl,-Bsymbolic',
    override_options: ['debug=true', 'b_lundef=false'])}
  process_parts += plugins[name]
endforeach
process_parts += shared_library('plugin-bare', 'plugin.c', dependencies: with_driver,
  c_args: '-DPLUGIN=1', link_args: '-nostartfiles')

sim_back = shared_library('simback', link_whole: sim_model, dependencies: threads,
  link_args: sim_link_args)
foreach name, defines : {'forward': [], 'forward-some': ['-DPARTIAL']}
  process_parts += shared_module(name, 'forward.c', c_args: defines, dependencies: dl,
    include_directories: shim_include, override_options: ['optimization=0', 'debug=false'],
    link_args: ['-Wl,-soname,libcuda.so.1,--no-as-needed', sim_back.full_path()],
    link_depends: sim_back)
endforeach
process_parts += shared_module('redirect', 'forward.c', 'redirect.c', dependencies: dl,
  include_directories: shim_include, override_options: ['optimization=0', 'debug=false'],
  link_args: ['-Wl,--no-as-needed', sim_back.full_path()], link_depends: sim_back)

process_parts += [
  shared_library('neighbour', 'neighbour.c', kwargs: process_settings,
    dependencies: without_driver),
  shared_library('patcher', 'patcher.c', '../../shim/base/elf_image.c', kwargs: process_settings,
    dependencies: with_driver),
  shared_library('pretend', 'pretend.c'),
  shared_library('throws', 'throws.cpp', dependencies: with_driver),
  executable('lookup', 'lookup.c', kwargs: process_settings, dependencies: without_driver,
    link_args: runpath),
  executable('life', 'life.c', kwargs: process_settings, dependencies: with_driver,
    link_with: plugins['plugin1'], link_args: runpath),
  executable('stacks', 'stacks.c', kwargs: process_settings, dependencies: with_driver,
    link_args: runpath),
  executable('own-stacks', 'own_stacks.c', kwargs: process_settings, dependencies: with_driver),
  executable('objects', 'objects.c', kwargs: process_settings, dependencies: with_driver),
  executable('races', 'races.c', kwargs: process_settings, dependencies: with_driver),
  executable('scarcity', 'scarcity.c', kwargs: process_settings, dependencies: with_driver),
]

if cc.has_link_argument('-fsanitize=address')
  process_parts += executable('life-asan', 'life.c', c_args: '-fsanitize=address',
    dependencies: with_driver, link_with: plugins['plugin1'], link_args: '-fsanitize=address')
endif

foreach name : ['lookup', 'neighbours', 'stacks', 'exit', 'crashes', 'sudden_exit', 'scarcity',
                'ranks', 'objects']
  test('process-' + name, find_program('python3'),
    args: ['-B', files('test_@0@.py'.format(name))],
    env: {'BUILD': meson.project_build_root()},
    depends: process_parts,
    suite: 'process',
    timeout: 300)
endforeach
