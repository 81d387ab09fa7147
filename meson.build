project(
  'weft',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: [
    'c_std=c17',
    'cpp_std=c++17',
    'buildtype=debugoptimized',
    'default_library=both',
    'warning_level=2',
  ],
)

if host_machine.system() != 'linux' or host_machine.cpu_family() not in ['x86_64', 'aarch64']
  error('weft runs on Linux, on x86-64 and AArch64')
endif

cc = meson.get_compiler('c')
fs = import('fs')
pkgconfig = import('pkgconfig')

# Code that runs in a task needs this, or a large frame could step over the stack's guard.
task_args = ['-fstack-clash-protection']

add_project_arguments('-D_GNU_SOURCE', language: 'c')
add_project_arguments(
  cc.get_supported_arguments(
    task_args,
    '-Wconversion',
    '-Wno-sign-conversion',
    '-Wdouble-promotion',
    '-Wduplicated-cond',
    '-Wformat=2',
    '-Wimplicit-fallthrough',
    '-Wlogical-op',
    '-Wmissing-prototypes',
    '-Wold-style-definition',
    '-Wpointer-arith',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wundef',
    '-Wvla',
    '-Wwrite-strings',
  ),
  language: 'c',
)

public_includes = include_directories('include')
private_includes = include_directories('.', 'include')

# Each folder adds its own.
weft_sources = files('base/version.c')
weft_deps = [dependency('threads'), dependency('liburing', version: '>=2.3'), dependency('numa')]
foreach folder : ['base', 'numa', 'netpoll', 'runtime', 'syscall']
  subdir(folder)
endforeach

# What libweft and libweft-tls share. Symbols are bound at load time because lazy binding takes a
# lock that a preempted task may hold.
version_script = meson.current_source_dir() / 'packaging' / 'weft.map'
library_settings = {
  'version': meson.project_version(),
  'include_directories': private_includes,
  'c_args': ['-fno-plt', '-fno-semantic-interposition'],
  'link_args': [
    '-Wl,-z,now',
    '-Wl,-z,noexecstack',
    '-Wl,-Bsymbolic-functions',
    '-Wl,--version-script=' + version_script,
  ],
  'link_depends': version_script,
  'gnu_symbol_visibility': 'hidden',
  'install': true,
}

libweft = library('weft', weft_sources, dependencies: weft_deps, kwargs: library_settings)
weft_dep = declare_dependency(
  link_with: libweft,
  include_directories: public_includes,
  compile_args: cc.get_supported_arguments(task_args),
  dependencies: dependency('threads'),
)
meson.override_dependency('weft', weft_dep)

# An optional library or program that is left out stays not found.
weft_tls_dep = dependency('', required: false)
openssl_dep = dependency('openssl', version: '>=3.0', required: get_option('tls'))
if openssl_dep.found()
  subdir('tls')
endif

subdir('packaging')

wanted = {}
foreach part : ['tools', 'examples', 'bench', 'tests', 'man']
  wanted += {part: get_option(part).disable_auto_if(meson.is_subproject()).allowed()}
endforeach

criterion_dep = dependency('', required: false)
if wanted['tests'] and get_option('test_runner') == 'fork'
  subdir('tests/runner')
elif wanted['tests']
  criterion_dep = dependency('criterion', required: get_option('tests'))
endif
wanted += {'tests': criterion_dep.found()}

foreach part : ['tools', 'examples', 'bench', 'tests', 'man']
  if wanted[part]
    subdir(part)
  endif
endforeach

summary(wanted + {'tls': weft_tls_dep.found()}, section: 'Optional parts', bool_yn: true)
