# Named so that the unit tests, which need hidden symbols, can compile them too.
numa_sources = files('affinity.c', 'cgroup.c', 'hardware.c', 'memory.c', 'text.c', 'topology.c')
weft_sources += numa_sources
