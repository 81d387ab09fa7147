weft_info = executable(
  'weft-info',
  'limits.c',
  'machine.c',
  'main.c',
  dependencies: weft_dep,
  install: true,
)
