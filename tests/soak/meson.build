soak_program = executable(
  'weft-soak',
  files('main.c', 'gauges.c'),
  weft_tls_dep.found() ? files('tls.c', '../tls/certificates.c') : [],
  c_args: '-DWITH_TLS=@0@'.format(weft_tls_dep.found().to_int()),
  include_directories: private_includes,
  link_with: [activities, test_support],
  dependencies: [criterion_dep, weft_dep, weft_tls_dep, openssl_dep],
)
test('soak', soak_program, args: ['--no-verdict', '1'], suite: 'soak', timeout: 120)
