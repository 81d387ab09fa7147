# What a user's build needs: the headers, and descriptions for pkg-config and CMake.

version_header = fs.read('../include/weft/version.h')
version_parts = meson.project_version().split('.')
foreach definition : [
  'VERSION "@0@"'.format(meson.project_version()),
  'VERSION_MAJOR ' + version_parts[0],
  'VERSION_MINOR ' + version_parts[1],
  'VERSION_PATCH ' + version_parts[2],
]
  assert(
    version_header.contains(f'#define WEFT_@definition@\n'),
    f'include/weft/version.h must define WEFT_@definition@, to agree with meson.build',
  )
endforeach

install_headers('../include/weft.h')
install_subdir(
  '../include/weft',
  install_dir: get_option('includedir'),
  exclude_files: weft_tls_dep.found() ? [] : ['tls.h'],
)

pkgconfig.generate(
  libweft,
  description: 'Go\'s scheduler for C',
  extra_cflags: task_args,
)
if weft_tls_dep.found()
  meson.override_dependency('weft-tls', weft_tls_dep)
  pkgconfig.generate(
    libweft_tls,
    description: 'TLS for weft\'s tasks, on OpenSSL',
    requires: [libweft, openssl_dep],
  )
endif

cmake_folder = get_option('libdir') / 'cmake' / 'weft'
configure_file(
  input: 'weft-config.cmake.in',
  output: 'weft-config.cmake',
  configuration: {
    'LIBDIR': get_option('prefix') / get_option('libdir'),
    'INCLUDEDIR': get_option('prefix') / get_option('includedir'),
    'LIBRARY_KINDS': get_option('default_library'),
    'STATIC_EXTRAS': has_backtrace ? 'backtrace' : '',
    'TASK_ARGS': ';'.join(task_args),
    'HAS_TLS': weft_tls_dep.found().to_int(),
  },
  install_dir: cmake_folder,
)
configure_file(
  input: 'weft-config-version.cmake.in',
  output: 'weft-config-version.cmake',
  configuration: {'VERSION': meson.project_version(), 'MAJOR': version_parts[0]},
  install_dir: cmake_folder,
)
