activity_sources = files(
  '../soak/activity.c',
  '../soak/network.c',
  '../soak/system.c',
  '../soak/tasks.c',
  '../soak/threads.c',
)
activities = static_library(
  'activities',
  activity_sources,
  include_directories: private_includes,
  dependencies: [criterion_dep, weft_dep],
)

# The calls that inject.c stands in for.
wrapped = []
foreach call : '''malloc calloc realloc aligned_alloc strdup free getaddrinfo mmap64 munmap mprotect
    madvise pthread_create posix_spawnp io_uring_queue_init io_uring_queue_init_params
    io_uring_ring_dontfork socket socketpair accept4 pipe2 eventfd open64 openat64 epoll_ctl
    open_memstream syscall'''.split()
  wrapped += '-Wl,--wrap=' + call
endforeach

test(
  'faults',
  executable(
    'test-faults',
    files('faults.c', 'inject.c'),
    objects: [
      libweft.extract_all_objects(recursive: false),
      activities.extract_all_objects(recursive: false),
      test_support.extract_all_objects(recursive: false),
    ],
    include_directories: private_includes,
    dependencies: [criterion_dep, weft_deps],
    link_args: wrapped + ['-Wl,-z,now'],
  ),
  suite: 'faults',
  timeout: 120,
)
