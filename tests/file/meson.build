suites += {'file': {'sources': files('file.c')}, 'process': {'sources': files('process.c')}}
