fuzz_sources = {
  'capture': files('capture.c'),
  'snapshot': files('snapshot.c'),
  'suppressions': files('suppressions.c'),
  'options': files('options.c') + options_source,
}

if get_option('fuzz')
  fuzzers = []
  foreach name, sources : fuzz_sources
    fuzzers += executable('fuzz-' + name, sources, dependencies: report_dependency,
      link_args: '-fsanitize=fuzzer')
  endforeach
  alias_target('fuzzers', fuzzers)
else
  # Every build compiles them, so that a change which breaks one shows at once.
  static_library('fuzz-targets', 'capture.c', 'options.c', 'snapshot.c', 'suppressions.c',
    dependencies: report_dependency)
endif
