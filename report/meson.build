tool_dependencies = [
  dependency('libdw'),
  dependency('libelf'),
  dependency('jansson'),
  dependency('zlib'),
  cc.find_library('m'),
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h'),
]

# Relative, so that an installed tree can be moved.
libdir_from_bindir = run_command(
  'realpath', '--canonicalize-missing', '--no-symlinks',
  '--relative-to', get_option('prefix') / get_option('bindir'),
  get_option('prefix') / get_option('libdir'),
  check: true).stdout().strip()

subdir('format')

# All but the subcommands, so that tests can link it too.
report_library = static_library('report',
  'base/amount.c', 'base/complain.c', 'base/destination.c', 'base/emit.c', 'base/gzip.c',
  'base/intern.c', 'base/output.c', 'base/pattern.c', 'base/printable.c', 'base/progress.c',
  'base/sift.c', 'base/util.c',
  'capture/reader.c',
  'symbols/frame.c', 'symbols/identity.c', 'symbols/instances.c', 'symbols/locate.c',
  'symbols/module.c', 'symbols/named.c', 'symbols/names.c', 'symbols/roles.c',
  'symbols/runtime_names.c', 'symbols/saved.c', 'symbols/search.c', 'symbols/source.c',
  'symbols/stack.c', 'symbols/symbols.c', 'symbols/units.c',
  'model/bugs.c', 'model/builtin_rules.c', 'model/caveats.c', 'model/churn.c', 'model/finish.c',
  'model/footprint.c', 'model/groups.c', 'model/growth.c', 'model/holders.c', 'model/hunt.c',
  'model/hunt_merge.c', 'model/inputs.c', 'model/merge.c', 'model/merge_stack.c', 'model/model.c',
  'model/ranks.c', 'model/refused_calls.c', 'model/rise.c', 'model/stock.c', 'model/suppressions.c',
  'model/tests.c', 'model/tests_merge.c', 'model/timeline.c', 'model/timings.c',
  'policy/baseline.c', 'policy/diff.c', 'policy/gate.c', 'policy/hunt_compare.c',
  'policy/pairing.c', 'policy/snapshot.c', 'policy/speedup.c', 'policy/tally.c',
  'policy/transcript.c',
  'wording/amounts.c', 'wording/growth_words.c', 'wording/hunt_words.c', 'wording/labels.c',
  'wording/speed_words.c',
  'wording/repository.c', 'wording/test_words.c', 'wording/typeset.c', 'wording/typeset_stack.c',
  'wording/verdict.c',
  'format/benchmark.c', 'format/prometheus.c', format_sources,
  include_directories: shim_include,
  dependencies: tool_dependencies)
report_dependency = declare_dependency(
  link_with: report_library,
  include_directories: [include_directories('.'), shim_include],
  dependencies: tool_dependencies)

# As a list of bytes, for framework_pools.c: the tool needs no file beside it.
foreach name : ['sitecustomize', 'gpushim_frameworks', 'gpushim_pytest', 'gpushim_holders']
  configure_file(input: 'run' / name + '.py', output: name + '.inc', capture: true,
    command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed "s/[0-9][0-9]*/&,/g"', '@INPUT@'])
endforeach

gpushim = executable('gpushim',
  'run/child.c', 'run/framework_pools.c', 'run/gpu_memory.c', 'run/instant.c', 'run/live.c',
  'run/orphans.c', 'run/preload.c',
  'run/proc.c', 'run/recording.c', 'run/rerun.c', 'run/run_dir.c', 'run/strays.c',
  'doctor/binary.c', 'doctor/checklist.c', 'doctor/environment.c', 'doctor/machine.c',
  'doctor/probe.c', 'doctor/program.c', 'doctor/trial.c',
  'cli/command_check.c', 'cli/command_compare.c', 'cli/command_diff.c', 'cli/command_doctor.c',
  'cli/command_exit_report.c', 'cli/command_library.c', 'cli/command_out_of_memory.c',
  'cli/command_report.c', 'cli/command_run.c', 'cli/command_top.c',
  'cli/environment.c', 'cli/sources.c',
  'cli/flags.c', 'cli/help.c', 'cli/main.c', 'cli/repeat.c', 'cli/reporter.c',
  options_source,
  c_args: '-DLIBDIR_FROM_BINDIR="@0@"'.format(libdir_from_bindir),
  dependencies: [report_dependency, dl, threads],
  install: true)
