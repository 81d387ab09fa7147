weft_sources += files('clock.c', 'errno.c', 'futex.c', 'lock.c', 'options.c', 'report.c')
