# The simulated driver comes first: everything else links against it.
subdir('sim')
subdir('kit')
subdir('gpu')
subdir('report')
subdir('unit')
subdir('unit/report')

# The checked library has assertions. The shipped one is what users run, and link-time optimisation
# can break it alone. A build with a sanitizer is not optimised, so there the first is enough.
sanitized = get_option('b_sanitize') != 'none'
tested_libraries = {'checked': libgpushim_checked} + (sanitized ? {} : {'shipped': libgpushim})

subdir('behaviour')
subdir('differential')
subdir('doctor')
subdir('packaging')
subdir('process')
subdir('languages')
subdir('timing')
subdir('viewers')
subdir('hunt')
subdir('bench')

test('layers', find_program('layers.py'), args: ['--build', meson.project_build_root()],
  depends: [gpushim, libgpushim, libgpushim_checked], suite: 'layers')
