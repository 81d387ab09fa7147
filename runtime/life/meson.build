weft_sources += files(
  'cleanup.c',
  'config.c',
  'crew.c',
  'handler.c',
  'keeper.c',
  'phase.c',
  'place.c',
  'resize.c',
  'run.c',
  'thread.c',
)
