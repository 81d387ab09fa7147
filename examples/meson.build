subdir('echo')
subdir('patterns')
subdir('servers')
subdir('tutorial')

example_kv = executable('kv', kv_sources, launch_sources, dependencies: weft_dep)
example_proxy = executable('proxy', proxy_sources, launch_sources, dependencies: weft_dep)
example_httpd = dependency('', required: false)
if llhttp_dep.found()
  example_httpd = executable(
    'httpd',
    httpd_sources,
    launch_sources,
    dependencies: [weft_dep, weft_tls_dep, llhttp_dep],
  )
endif
