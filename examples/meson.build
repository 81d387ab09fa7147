subdir('echo')
subdir('patterns')
subdir('servers')
