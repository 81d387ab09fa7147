libweft_tls = library(
  'weft-tls',
  files('../base/options.c', 'context.c', 'dial.c', 'session.c', 'why.c', 'wire.c'),
  dependencies: [weft_dep, openssl_dep],
  kwargs: library_settings,
)
weft_tls_dep = declare_dependency(link_with: libweft_tls, dependencies: weft_dep)
