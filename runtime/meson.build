foreach folder : ['arch', 'life', 'sched', 'stack', 'sysmon', 'task', 'timer', 'wait']
  subdir(folder)
endforeach
foreach folder : ['io', 'disk', 'sync', 'debug', 'numa', 'measure']
  subdir(folder)
endforeach
weft_sources += files('debug/sanitize.c')
