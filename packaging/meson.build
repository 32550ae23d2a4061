packaging_files = []

# All of this is written from what the built tool prints, so it needs a tool that runs here. One with
# a sanitizer may not, and is never shipped.
if not meson.can_run_host_binaries() or get_option('b_sanitize') != 'none'
  subdir_done()
endif

packaging_python = [find_program('python3'), '-B']
completion = [files('completion.py'), gpushim]

# In a wheel, the data directory is the prefix: see wheel/meson.build.
datadir = get_option('wheel') ? get_option('datadir') / 'share' : get_option('datadir')
mandir = get_option('wheel') ? datadir / 'man' : get_option('mandir')

foreach output, recipe : {
  'gpushim.1': [mandir / 'man1', [files('manual.py'), gpushim, files('gpushim.1.in')]],
  'gpushim': [datadir / 'bash-completion/completions',
              [completion, 'bash', files('completion.bash.in')]],
  '_gpushim': [datadir / 'zsh/site-functions', [completion, 'zsh']],
  'gpushim.fish': [datadir / 'fish/vendor_completions.d', [completion, 'fish']],
}
  packaging_files += custom_target('packaging-' + output, output: output,
    command: [packaging_python, recipe[1]], depend_files: 'commands.py', capture: true,
    install: true, install_dir: recipe[0], install_tag: 'doc')
endforeach
