tool_dependencies = [
  dependency('libdw'),
  dependency('libelf'),
  dependency('jansson'),
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h'),
]

# Relative, so that an installed tree can be moved.
libdir_from_bindir = run_command(
  'realpath', '--canonicalize-missing', '--no-symlinks',
  '--relative-to', get_option('prefix') / get_option('bindir'),
  get_option('prefix') / get_option('libdir'),
  check: true).stdout().strip()

# All but the subcommands, so that tests can link it too.
report_library = static_library('report',
  # Reading
  'capture.c', 'suppressions.c',
  # From addresses to frames
  'identity.c', 'module.c', 'names.c', 'source.c', 'symbols.c', 'units.c',
  # The model
  'caveats.c', 'merge.c', 'model.c', 'owners.c', 'roles.c', 'stack.c',
  # Formats, and the parts of the text
  'format.c', 'format_json.c', 'format_text.c',
  'findings.c', 'labels.c', 'page.c', 'rankings.c', 'summary.c',
  # Helpers
  'pattern.c', 'printable.c', 'util.c',
  include_directories: shim_include,
  dependencies: tool_dependencies)
report_dependency = declare_dependency(
  link_with: report_library,
  include_directories: [include_directories('.'), shim_include],
  dependencies: tool_dependencies)

gpushim = executable('gpushim',
  'main.c',
  'command_exit_report.c', 'command_options_table.c', 'command_report.c', 'command_run.c',
  'child.c', 'launch.c', 'preload.c', 'workspace.c', options_source,
  c_args: '-DLIBDIR_FROM_BINDIR="@0@"'.format(libdir_from_bindir),
  dependencies: report_dependency,
  install: true)
