# The simulated driver comes first: everything else links against it.
subdir('sim')
subdir('kit')
subdir('gpu')
subdir('report')
subdir('unit')
subdir('behaviour')
subdir('differential')
foreach directory : ['doctor', 'packaging', 'process']
  if fs.is_file(directory / 'meson.build')
    subdir(directory)
  endif
endforeach
subdir('languages')
subdir('timing')
subdir('pictures')
subdir('hunt')
subdir('bench')
