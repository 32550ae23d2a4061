project('gpushim', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2',
                    'b_ndebug=true'])

cc = meson.get_compiler('c')
fs = import('fs')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DGPUSHIM_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat=2', '-Wundef',
    '-Wvla', '-Wwrite-strings', '-Wpointer-arith'),
  language: 'c')
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', '-fno-sanitize-recover=all', language: 'c')
endif

# Only the driver API's header is needed. scripts/setup puts one in .deps where no toolkit has it.
cuda_include = ''
cuda_candidates = [get_option('toolkit_include')]
if cuda_candidates == ['']
  cuda_candidates = [
    meson.project_source_root() / '.deps/cuda/include',
    run_command('sh', '-c', 'printf %s "${CUDA_HOME:-/usr/local/cuda}"', check: true).stdout()
      / 'include',
    '/usr/local/cuda/include',
    '/usr/include',
  ]
  if get_option('wheel')
    # meson-python names its interpreter `python`. pyproject.toml has pip give it the header.
    from_pip = run_command(find_program('python'), '-c',
      'import nvidia.cu13; print(nvidia.cu13.__path__[0])', check: false)
    if from_pip.returncode() == 0
      cuda_candidates = [from_pip.stdout().strip() / 'include'] + cuda_candidates
    endif
  endif
endif
foreach dir : cuda_candidates
  if cuda_include == '' and fs.is_file(dir / 'cuda.h') and cc.compiles(
      '#include "@0@"\n_Static_assert(CUDA_VERSION >= 13000, "");'.format(dir / 'cuda.h'))
    cuda_include = dir
  endif
endforeach
if cuda_include == ''
  error('no cuda.h of CUDA 13.0 or later in ' + ', '.join(cuda_candidates)
        + ': run scripts/setup, or pass -Dtoolkit_include=DIR')
endif
summary('cuda.h', cuda_include)
cuda_headers = declare_dependency(
  compile_args: cuda_include == '/usr/include' ? [] : ['-isystem', cuda_include])

# By Debian package. All that is missing is named at once, since under pip each try is slow.
needs = {
  'python3 (3.10 or later)': find_program('python3', version: '>= 3.10', required: false).found(),
  'pkg-config': find_program('pkg-config', 'pkgconf', required: false).found(),
  'libunwind-dev': dependency('libunwind', required: false).found(),
  'uthash-dev': cc.has_header('uthash.h'),
}
if get_option('tool')
  needs += {
    'libdw-dev': dependency('libdw', required: false).found(),
    'libjansson-dev': dependency('jansson', required: false).found(),
    'zlib1g-dev': dependency('zlib', required: false).found(),
    'libiberty-dev': cc.has_header('libiberty/demangle.h'),
  }
endif
missing = []
foreach package, found : needs
  missing += found ? [] : package
endforeach
if missing.length() > 0
  error('building gpushim needs these Debian packages, or your system\'s equivalents: '
        + ', '.join(missing) + '. scripts/setup installs them. Without root, install a wheel '
        + 'that scripts/wheel has built on another machine: see docs/install.md')
endif

threads = dependency('threads')
dl = cc.find_library('dl', required: false)

subdir('shim')
install_headers('include/gpushim.h')
if get_option('tool')
  subdir('report')
  subdir('packaging')
  if get_option('wheel')
    subdir('packaging/wheel')
  endif
  if get_option('tests')
    subdir('tests')
    subdir('examples')
    subdir('bench')
  endif
  if get_option('tests') or get_option('fuzz')
    subdir('tests/fuzz')
  endif
elif get_option('tests')
  # The tests need the tool, but a library for another system can still be tried on this driver.
  subdir('tests/sim')
endif
