# What the tool shares with the library: the capture's format and the table of options.
shim_include = include_directories('.')
options_source = files('options.c')

libgpushim = shared_library('gpushim', options_source, install: true)
