weft_sources += files('disk.c', 'events.c', 'ring.c')
