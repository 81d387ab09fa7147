weft_sources += files('cpu.c', 'histogram.c', 'measure.c', 'pace.c', 'tally.c', 'worker.c')
