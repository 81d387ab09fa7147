criterion_dep = dependency('criterion')
test_support = static_library(
  'test-support',
  'support/support.c',
  include_directories: private_includes,
  dependencies: [criterion_dep, weft_dep],
)

# Each folder adds its suites: {'name': {'sources': [...], 'deps': [...], 'matrix': true}}.
# A suite in the matrix runs with 1, 2 and 8 Ps on both pollers; any other runs once.
suites = {}
foreach folder : ['sched', 'preempt', 'sync', 'net', 'file', 'serve', 'tls', 'numa', 'load', 'debug']
  subdir(folder)
endforeach

foreach name, suite : suites
  program = executable(
    'test-' + name,
    suite['sources'],
    include_directories: private_includes,
    link_with: test_support,
    dependencies: [criterion_dep, weft_dep] + suite.get('deps', []),
  )
  if suite.get('matrix', true)
    foreach procs : ['1', '2', '8']
      foreach poller : ['auto', 'epoll']
        test('-'.join(name, procs, poller), program, suite: name, timeout: 120,
             env: {'WEFT_PROCS': procs, 'WEFT_NETPOLL': poller})
      endforeach
    endforeach
  else
    test(name, program, suite: name, timeout: 120)
  endif
endforeach
