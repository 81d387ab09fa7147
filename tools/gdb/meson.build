# One copy is for "source". gdb finds the other by the library's full path when it loads that.
gdb_script = files('weft-gdb.py')
install_data(gdb_script, install_dir: get_option('datadir') / 'weft')
if get_option('default_library') != 'static'
  library_folder = get_option('prefix') / get_option('libdir')
  install_data(
    gdb_script,
    rename: 'libweft.so.@0@-gdb.py'.format(meson.project_version()),
    install_dir: get_option('datadir') / 'gdb' / 'auto-load' + library_folder,
  )
endif
