weft_sources += files(
  'deadlock.c',
  'dump.c',
  'frame.S',
  'leaks.c',
  'notice.c',
  'observe.c',
  'output.c',
  'peek.c',
  'portrait.c',
  'prometheus.c',
  'reporter.c',
  'sample.c',
  'settings.c',
  'snapshot.c',
  'stats.c',
  'summary.c',
  'symbols.c',
  'timeline.c',
  'trace.c',
  'unwind.c',
)

# gcc comes with libbacktrace, as an archive. clang finds that too, but not the header beside it,
# and the rest of that folder would hide clang's own headers.
backtrace_dep = cc.find_library('backtrace', required: false)
backtrace_header = ''
if backtrace_dep.found()
  archive = run_command(cc.cmd_array(), '-print-file-name=libbacktrace.a', check: false)
  beside = fs.parent(archive.stdout().strip()) / 'include' / 'backtrace.h'
  if fs.is_file(beside)
    backtrace_header = f'"@beside@"'
  elif cc.has_header('backtrace.h')
    backtrace_header = '<backtrace.h>'
  endif
endif
has_backtrace = backtrace_header != ''

if has_backtrace
  configure_file(output: 'libbacktrace.h', configuration: {'BACKTRACE_HEADER': backtrace_header})
  weft_sources += files('names_backtrace.c')
  weft_deps += backtrace_dep
else
  weft_sources += files('names_absent.c')
endif
summary({'names in dumps': has_backtrace}, section: 'Optional parts', bool_yn: true)
