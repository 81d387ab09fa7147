weft_sources += files('nodes.c')
