subdir('net')
subdir('file')
subdir('process')
subdir('serve')
