weft_sources += files('histogram.c', 'measure.c', 'pace.c', 'tally.c', 'worker.c')
