suites += {
  'topology': {
    'sources': files('topology.c', 'cgroup.c', 'scratch.c') + numa_sources,
    'deps': [dependency('numa')],
    'matrix': false,
  },
}
