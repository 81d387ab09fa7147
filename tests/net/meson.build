suites += {
  'net': {'sources': files('support.c', 'streams.c', 'sockets.c', 'copies.c')},
  # These choose their own poller, and stand in for the resolver and for liburing's set-up.
  'net-limits': {
    'sources': files('support.c', 'limits.c', 'names.c'),
    'deps': [cc.find_library('dl', required: false)],
    'matrix': false,
  },
}
