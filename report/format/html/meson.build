page_parts = []
foreach name : [
  'frame.css', 'parts.css', 'charts.css', 'text.js', 'elements.js', 'report.js', 'table.js',
  'stack.js', 'summary.js', 'shortage.js', 'timeline.js', 'findings.js', 'call_tree.js', 'flame.js',
  'sites.js', 'kernels.js', 'processes.js', 'main.js',
]
  page_parts += files('page' / name)
endforeach

# As a list of bytes, for format_html.c: the tool needs no file beside it.
embedded_page = custom_target('page', input: 'page/page.html', output: 'page.inc', capture: true,
  depend_files: page_parts, command: [find_program('embed'), '@INPUT@'])
