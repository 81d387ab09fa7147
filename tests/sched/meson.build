sched_helpers = declare_dependency(
  link_with: static_library(
    'sched-helpers',
    'helpers.c',
    include_directories: private_includes,
    link_with: test_support,
    dependencies: [criterion_dep, weft_dep],
  ),
)
# Several tests spend seconds asleep, waiting for the runtime to give things back.
sched_overlap = {'CRITERION_JOBS': '4'}

suites += {
  'sched': {
    'sources': files('running.c', 'timers.c', 'resize.c', 'locals.c'),
    'deps': [sched_helpers, cc.find_library('m')],
  },
  # These choose their own settings.
  'sched-life': {
    'sources': files('idle.c', 'stacks.c', 'life.c', 'misuse.c'),
    'deps': [sched_helpers],
    'env': sched_overlap,
    'matrix': false,
  },
  # Single structures, with no runtime. The library does not export them.
  'sched-parts': {
    'sources': files(
      'runq.c',
      'shared.c',
      'wheel.c',
      '../../runtime/sched/shared.c',
      '../../runtime/timer/wheel.c',
      '../../base/futex.c',
      '../../base/lock.c',
    ),
    'matrix': false,
  },
}
