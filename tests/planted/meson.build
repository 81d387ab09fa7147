# These show what a user gets, so the library must be an ordinary one.
if get_option('b_sanitize') != 'none' or meson.is_cross_build()
  subdir_done()
endif

checkers = {}
foreach tool : ['address', 'thread']
  if cc.links('int main(void) { return 0; }', args: '-fsanitize=' + tool, name: tool + ' sanitizer')
    checkers += {tool: ['-fsanitize=' + tool]}
  endif
endforeach
# Valgrind 3.19 cannot read the DWARF 5 that clang writes for the library.
if find_program('valgrind', required: false).found() and cc.get_id() == 'gcc'
  checkers += {'valgrind': []}
endif

planted_programs = []
foreach tool, flags : checkers
  foreach name : ['bugs', 'correct']
    planted_programs += executable(
      f'@name@-@tool@',
      name + '.c',
      c_args: flags + ['-fno-lto'],
      link_args: flags,
      dependencies: weft_dep,
      override_options: ['optimization=1', 'debug=true'],
    )
  endforeach
endforeach

test(
  'planted',
  find_program('check.py'),
  suite: 'planted',
  depends: planted_programs,
  env: {'WEFT_PLANTED': meson.current_build_dir(), 'WEFT_PLANTED_TOOLS': ' '.join(checkers.keys())},
  timeout: 120,
)
