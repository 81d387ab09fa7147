if add_languages('cpp', required: false, native: false)
  suites += {'abi': {'sources': files('exceptions.cpp')}}
endif

# Linked statically where possible, so that link-time optimisation sees into the library.
test(
  'abi-errno',
  executable(
    'test-errno',
    'errno.c',
    dependencies: weft_dep.partial_dependency(compile_args: true, includes: true),
    link_with: get_option('default_library') == 'both' ? libweft.get_static_lib() : libweft,
  ),
  suite: 'abi',
)
