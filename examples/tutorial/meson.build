tutorial_programs = []
foreach name : ['tasks', 'channels', 'select', 'cancel', 'reminders']
  tutorial_programs += executable(name, name + '.c', dependencies: weft_dep)
endforeach

if not meson.is_cross_build()
  test(
    'tutorial',
    find_program('check.py'),
    suite: 'examples',
    depends: tutorial_programs,
    env: {'WEFT_TUTORIAL': meson.current_build_dir()},
    timeout: 120,
  )
endif
