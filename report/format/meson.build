subdir('html')

format_sources = [html_skeleton] + files(
  'diff.c', 'folded.c', 'format.c', 'html/data.c', 'html/excerpts.c', 'html/html.c',
  'html/selection.c', 'json/hunt.c', 'json/json.c', 'json/parts.c',
  'json/stack.c', 'json/timings.c', 'junit.c', 'numbering.c', 'perfetto.c',
  'pprof.c', 'proposal.c', 'protobuf.c', 'sarif.c', 'text/findings.c', 'text/footprint.c',
  'text/growth.c', 'text/hunt.c', 'text/out_of_memory.c', 'text/peak.c', 'text/processes.c',
  'text/rankings.c', 'text/summary.c', 'text/text.c', 'text/timings.c',
)
