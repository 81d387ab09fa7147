weft_sources += files('histogram.c')
