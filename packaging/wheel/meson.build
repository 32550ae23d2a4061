# A wheel has no Python code. It installs what `meson install` does, with the environment as the
# prefix, so the command and the library find each other as they always do. meson-python would put
# libraries in site-packages, which lies at no fixed path from bin/, but it puts data in the prefix.
# So the wheel gets copies that are installed as data. The libraries go in libexec/gpushim, because
# `pip install --target` drops lib/.
wheel_prefix = get_option('datadir')

foreach name, row : {
  'gpushim': [gpushim, get_option('bindir')],
  'libgpushim.so': [libgpushim, wheel_prefix / get_option('libdir')],
  'libgpushim-unwind.so': [private_unwind, wheel_prefix / get_option('libdir')],
}
  custom_target('wheel-' + name, input: row[0], output: name,
    command: ['cp', '@INPUT@', '@OUTPUT@'],
    install: true, install_dir: row[1], install_tag: 'wheel')
endforeach
install_data('../../include/gpushim.h', install_dir: wheel_prefix / 'include', install_tag: 'wheel')
