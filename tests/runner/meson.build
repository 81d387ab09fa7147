cc.has_header('criterion/criterion.h', required: get_option('tests'))
if cc.has_header('criterion/criterion.h')
  criterion_dep = declare_dependency(
    link_with: static_library('fork-runner', 'runner.c', 'worker.c', include_directories: private_includes),
  )
endif
