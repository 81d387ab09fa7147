weft_sources += files(
  'look.c',
  'preempt.c',
  'standstill.c',
  'sysmon.c',
)
