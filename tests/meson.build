test_support = static_library(
  'test-support',
  'support/support.c',
  include_directories: private_includes,
  dependencies: [criterion_dep, weft_dep],
)

# Each folder adds its suites to this dictionary, by name. A suite has:
#   sources  its files
#   deps     further dependencies
#   c_args   further compiler arguments
#   depends  targets that it runs, which are built first
#   env      further environment variables
#   matrix   true (the default) to run with 1, 2 and 8 Ps on both pollers; false to run once
suites = {}
foreach folder : ['sched', 'preempt', 'sync', 'net', 'file', 'serve', 'numa', 'load', 'debug']
  subdir(folder)
endforeach
foreach folder : ['abi', 'stress', 'faults', 'planted', 'soak']
  subdir(folder)
endforeach
if weft_tls_dep.found()
  subdir('tls')
endif

matrix = {}
foreach procs : ['1', '2', '8']
  foreach poller : ['auto', 'epoll']
    matrix += {f'-@procs@-@poller@': {'WEFT_PROCS': procs, 'WEFT_NETPOLL': poller}}
  endforeach
endforeach

foreach name, suite : suites
  program = executable(
    'test-' + name,
    suite['sources'],
    c_args: suite.get('c_args', []),
    include_directories: private_includes,
    link_with: test_support,
    # A test may stand in for a library's function, which link-time optimisation would drop.
    export_dynamic: true,
    dependencies: [criterion_dep, weft_dep] + suite.get('deps', []),
  )
  foreach suffix, settings : suite.get('matrix', true) ? matrix : {'': {}}
    test(
      name + suffix,
      program,
      # --no-suite=matrix leaves one run of each suite.
      suite: suffix in ['', '-2-auto'] ? name : [name, 'matrix'],
      depends: suite.get('depends', []),
      env: settings + suite.get('env', {}),
      timeout: 120,
    )
  endforeach
endforeach
