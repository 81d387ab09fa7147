suites += {
  # These all choose their own number of Ps.
  'preempt': {
    'sources': files('safety.c', 'registers.c', 'signals.c', 'hogs.c', 'blocking.c', 'world.c'),
    'deps': [sched_helpers],
    'matrix': false,
  },
  'preempt-threads': {
    'sources': files('pool.c', 'fork.c'),
    'deps': [sched_helpers],
    'env': sched_overlap,
    'matrix': false,
  },
}

sqlite_dep = dependency('sqlite3', required: false)
if sqlite_dep.found()
  suites += {
    'preempt-sqlite': {
      'sources': files('sqlite.c'),
      'deps': [sched_helpers, sqlite_dep],
      'matrix': false,
    },
  }
endif

# A sanitizer has to be the allocator itself.
jemalloc = run_command(cc.cmd_array(), '-print-file-name=libjemalloc.so.2', check: false)
if fs.is_absolute(jemalloc.stdout().strip()) and get_option('b_sanitize') == 'none' and not meson.is_cross_build()
  suites += {
    'preempt-jemalloc': {
      'sources': files('safety.c'),
      'deps': [sched_helpers],
      'env': {'LD_PRELOAD': jemalloc.stdout().strip()},
      'matrix': false,
    },
  }
endif
