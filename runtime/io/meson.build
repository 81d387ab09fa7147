weft_sources += files(
  'call.c',
  'descriptor.c',
  'hold.c',
  'interest.c',
  'interrupt.c',
  'poller.c',
  'table.c',
  'watch.c',
)
