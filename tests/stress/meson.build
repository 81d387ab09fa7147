executable(
  'weft-stress',
  files('main.c', 'foreign.c', 'waiting.c', 'world.c'),
  include_directories: private_includes,
  link_with: test_support,
  dependencies: [criterion_dep, weft_dep],
)
