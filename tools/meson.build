subdir('info')
subdir('load')
