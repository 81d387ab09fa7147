suites += {'tls': {'sources': files('certificates.c', 'tls.c'), 'deps': [weft_tls_dep, openssl_dep]}}
