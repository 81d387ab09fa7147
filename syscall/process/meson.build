weft_sources += files('process.c', 'signal.c', 'start.c')
