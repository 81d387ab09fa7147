# bench/run builds the other peers, which need toolchains of their own.
bench_weft = executable(
  'bench-weft',
  files('weft/io.c', 'weft/main.c', 'weft/sched.c', 'weft/sync.c'),
  c_args: '-DHAVE_TLS=@0@'.format(weft_tls_dep.found().to_int()),
  dependencies: [weft_dep, weft_tls_dep],
)

executable('bench-startup', 'weft/startup.c', dependencies: weft_dep)
executable('bench-uring', 'uring/main.c', dependencies: dependency('liburing'))
