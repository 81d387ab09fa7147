weft_sources += files('disk.c')
