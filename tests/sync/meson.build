suites += {
  'sync': {'sources': files('properties.c', 'groups.c')},
  # These choose their own number of Ps.
  'sync-rules': {'sources': files('channels.c', 'locks.c', 'scale.c'), 'matrix': false},
}
