suites += {
  'topology': {
    'sources': files('topology.c', 'cgroup.c', 'scratch.c') + numa_sources,
    'deps': [dependency('numa')],
    'matrix': false,
  },
}

numa_suite = {
  'sources': files(
    'crowd.c',
    'machines.c',
    'nearest.c',
    'nodes.c',
    'placement.c',
    'scratch.c',
    'steals.c',
    'where.c',
  ),
  'matrix': false,
}
if wanted['tools']
  numa_suite += {
    'sources': numa_suite['sources'] + files('info.c'),
    'deps': [dependency('numa')],
    'depends': [weft_info],
    'env': {'WEFT_INFO': weft_info.full_path()},
  }
endif
suites += {'numa': numa_suite}
