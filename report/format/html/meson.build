web_files = []
foreach name : [
  'layout.css', 'parts.css', 'charts.css', 'text.js', 'elements.js', 'report.js', 'table.js',
  'stack.js', 'summary.js', 'footprint.js',
  'out_of_memory.js', 'timeline.js', 'findings.js', 'call_tree.js', 'flame.js',
  'sites.js', 'kernels.js', 'processes.js', 'main.js',
]
  web_files += files('web' / name)
endforeach

# As a list of bytes, for html.c: the tool needs no file beside it.
html_skeleton = custom_target(input: 'web/skeleton.html', output: 'skeleton.inc', capture: true,
  depend_files: web_files, command: [find_program('embed'), '@INPUT@'])
