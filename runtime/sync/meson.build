weft_sources += files(
  'chan.c',
  'cond.c',
  'mutex.c',
  'once.c',
  'port.c',
  'rwlock.c',
  'select.c',
  'sem.c',
  'ticker.c',
)
