weft_sources += files(
  'sleep.c',
  'wait.c',
)
