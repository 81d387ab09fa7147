# The programs are defined a folder up, so that they are built as examples/NAME.
launch_sources = files('launch.c', 'tidy.c')
kv_sources = files('kv/command.c', 'kv/main.c', 'kv/store.c')
proxy_sources = files('proxy.c')
httpd_sources = files(
  'httpd/files.c',
  'httpd/main.c',
  'httpd/request.c',
  'httpd/response.c',
  'httpd/routes.c',
  weft_tls_dep.found() ? 'httpd/secure.c' : 'httpd/no_tls.c',
)

llhttp_dep = dependency('libllhttp', version: '>=6', required: false)

# Debian 12 has llhttp only as sources, in node-llhttp. They are not held to weft's warnings.
if not llhttp_dep.found() and import('fs').is_file('/usr/share/llhttp/llhttp.c')
  llhttp_includes = include_directories('/usr/share/include/llhttp', is_system: true)
  llhttp_dep = declare_dependency(
    include_directories: llhttp_includes,
    link_with: static_library(
      'llhttp',
      ['/usr/share/llhttp/api.c', '/usr/share/llhttp/http.c', '/usr/share/llhttp/llhttp.c'],
      c_args: ['-w', '-DLLHTTP_STRICT_MODE=1'] + cc.get_supported_arguments('-fno-analyzer'),
      include_directories: llhttp_includes,
    ),
  )
endif
