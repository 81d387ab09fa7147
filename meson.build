project(
  'weft',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['c_std=c17', 'buildtype=debugoptimized', 'warning_level=2'],
)

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-fstack-clash-protection', language: 'c')

public_includes = include_directories('include')
private_includes = include_directories('.', 'include')

# Each folder adds its own.
weft_sources = []
weft_deps = [dependency('threads'), dependency('liburing'), dependency('numa')]
foreach folder : ['base', 'numa', 'netpoll', 'runtime', 'syscall']
  subdir(folder)
endforeach

libweft = library(
  'weft',
  weft_sources,
  include_directories: private_includes,
  dependencies: weft_deps,
  c_args: ['-fno-plt', '-fno-semantic-interposition'],
  link_args: ['-Wl,-z,now', '-Wl,-Bsymbolic-functions'],
  gnu_symbol_visibility: 'hidden',
  install: true,
)
weft_dep = declare_dependency(link_with: libweft, include_directories: public_includes)

foreach folder : ['tls', 'tools', 'examples', 'bench', 'tests']
  subdir(folder)
endforeach
