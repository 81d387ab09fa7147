suites += {'debug': {'sources': files('calls.c')}}

# The tools, used from outside on a program with planted faults.
if not meson.is_cross_build()
  patient = executable(
    'patient',
    'patient.c',
    c_args: ['-g', '-fno-omit-frame-pointer'],
    dependencies: weft_dep,
  )
  test(
    'debug-tools',
    find_program('outside.py'),
    suite: ['debug', 'debug-tools'],
    depends: patient,
    env: {
      'WEFT_PATIENT': patient.full_path(),
      'WEFT_HAS_NAMES': has_backtrace ? '1' : '',
      'WEFT_HAS_TYPES': get_option('debug') ? '1' : '',
    },
    timeout: 120,
  )
endif
