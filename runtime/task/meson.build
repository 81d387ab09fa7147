weft_sources += files(
  'blocking.c',
  'group.c',
  'locals.c',
  'main.c',
  'pool.c',
  'spawn.c',
  'thread.c',
)
