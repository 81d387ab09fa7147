weft_sources += files('call.c', 'descriptor.c', 'hold.c', 'interest.c', 'poller.c', 'table.c', 'watch.c')
