weft_sources += files('observe.c')
