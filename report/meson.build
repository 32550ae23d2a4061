tool_dependencies = [
  dependency('libdw'),
  dependency('libelf'),
  dependency('jansson'),
  cc.find_library('m'),
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h'),
]

# Relative, so that an installed tree can be moved.
libdir_from_bindir = run_command(
  'realpath', '--canonicalize-missing', '--no-symlinks',
  '--relative-to', get_option('prefix') / get_option('bindir'),
  get_option('prefix') / get_option('libdir'),
  check: true).stdout().strip()

subdir('hunt')
subdir('pictures')

# All but the subcommands, so that tests can link it too.
report_library = static_library('report',
  # Reading
  'capture.c', 'inputs.c', 'saved.c', 'snapshot.c', 'suppressions.c',
  # From addresses to frames
  'identity.c', 'module.c', 'names.c', 'search.c', 'source.c', 'symbols.c', 'units.c',
  'named.c',
  # The model
  'caveats.c', 'merge.c', 'model.c', 'owners.c', 'ranks.c', 'roles.c', 'stack.c',
  'groups.c', 'habits.c', 'timeline.c',
  # Judging it
  'baseline.c', 'diff.c', 'gate.c', 'proposal.c', 'tally.c',
  # Formats, and the parts of the text
  'diff_output.c', 'format.c', 'format_json.c', 'format_junit.c', 'format_sarif.c', 'format_text.c',
  'findings.c', 'labels.c', 'page.c', 'processes.c', 'rankings.c', 'summary.c', 'verdict.c',
  'page_stack.c', 'peak.c', 'shortages.c',
  'timings.c',
  'stack_json.c', hunt_sources,
  pictures_sources,
  # Helpers
  'destination.c', 'emit.c', 'pattern.c', 'printable.c', 'repository.c', 'util.c',
  include_directories: shim_include,
  dependencies: tool_dependencies)
report_dependency = declare_dependency(
  link_with: report_library,
  include_directories: [include_directories('.'), shim_include],
  dependencies: tool_dependencies)

# As a list of bytes, for frameworks.c: the tool needs no file beside it.
configure_file(input: 'sitecustomize.py', output: 'sitecustomize.inc', capture: true,
  command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed "s/[0-9][0-9]*/&,/g"', '@INPUT@'])

subdir('doctor')

gpushim = executable('gpushim',
  'main.c',
  'command_check.c', 'command_diff.c', 'command_exit_report.c', 'command_options_table.c',
  'command_report.c', 'command_run.c', 'command_shortage_report.c', 'command_top.c', 'live.c',
  'child.c', 'frameworks.c', 'launch.c', 'orphans.c', 'preload.c', 'request.c', 'workspace.c',
  'recording.c', 'hunt/repeat.c',
  doctor_sources, options_source,
  c_args: '-DLIBDIR_FROM_BINDIR="@0@"'.format(libdir_from_bindir),
  dependencies: [report_dependency, dl],
  install: true)
