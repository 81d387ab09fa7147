weft_sources += files('conn.c', 'reader.c', 'serve.c', 'stream.c', 'writer.c')
