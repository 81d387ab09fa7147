suites += {'measure': {'sources': files('measure.c')}}

if wanted['tools']
  suites += {
    'load': {
      'sources': files('tool.c', 'harness.c', '../../tools/load/text.c'),
      'deps': [weft_tls_dep],
      'c_args': ['-DWITH_TLS=' + weft_tls_dep.found().to_int().to_string()],
      'depends': [weft_load],
      'env': {'WEFT_LOAD': weft_load.full_path()},
      'matrix': false,
    },
  }
endif
