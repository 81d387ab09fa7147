weft_sources += files(
  'guard.c',
  'overflow.c',
  'pool.c',
)
