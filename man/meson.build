custom_target(
  'man3',
  output: 'man3',
  depfile: 'man3.d',
  command: [
    find_program('generate'),
    '--version=' + meson.project_version(),
    weft_tls_dep.found() ? [] : ['--without=tls.h'],
    '--depfile=@DEPFILE@',
    meson.project_source_root() / 'include' / 'weft',
    '@OUTPUT@',
  ],
  install: true,
  install_dir: get_option('mandir'),
  install_tag: 'man',
)

install_man('weft.7')
foreach tool : wanted['tools'] ? ['info', 'load'] : []
  install_man(f'../tools/@tool@/weft-@tool@.1')
endforeach
