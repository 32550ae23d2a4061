# The simulated driver comes first: everything else links against it.
subdir('sim')
subdir('gpu')
subdir('report')
subdir('unit')
foreach directory : ['doctor', 'packaging']
  if fs.is_file(directory / 'meson.build')
    subdir(directory)
  endif
endforeach
