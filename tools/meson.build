subdir('info')
subdir('load')
if fs.exists('gdb/meson.build')
  subdir('gdb')
endif
