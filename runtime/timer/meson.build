weft_sources += files(
  'wheel.c',
)
