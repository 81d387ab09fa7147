subdir('info')
subdir('load')
subdir('gdb')
