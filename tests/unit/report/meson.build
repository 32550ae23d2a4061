foreach path : ['base/pattern', 'symbols/names']
  name = 'report-' + fs.name(path)
  test(name, executable(name, path + '.c', dependencies: report_dependency), suite: 'unit')
endforeach
