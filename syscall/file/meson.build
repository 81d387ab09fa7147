weft_sources += files('name.c', 'open.c', 'transfer.c')
