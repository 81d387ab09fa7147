subdir('net')
subdir('file')
subdir('serve')
