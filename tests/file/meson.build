suites += {
  'file': {'sources': files('file.c', 'strain.c', 'helpers.c')},
  'process': {'sources': files('process.c')},
}
