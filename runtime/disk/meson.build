weft_sources += files('disk.c', 'queue.c')
