weft_sources += files('barrier.c', 'clock.c', 'errno.c', 'futex.c', 'lock.c', 'options.c', 'report.c')
