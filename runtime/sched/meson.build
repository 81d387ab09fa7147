weft_sources += files(
  'gate.c',
  'handoff.c',
  'idle.c',
  'machine.c',
  'pin.c',
  'ready.c',
  'schedule.c',
  'shared.c',
  'spare.c',
  'steal.c',
  'world.c',
  'yield.c',
)
