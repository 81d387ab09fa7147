suites += {'serve': {'sources': files('buffer.c', 'serve.c')}}

# The example servers, driven by stock clients: curl, wrk, redis-cli and redis-benchmark.
if wanted['examples'] and not meson.is_cross_build()
  servers = [example_kv, example_proxy]
  if example_httpd.found()
    servers += example_httpd
  endif
  foreach poller : ['auto', 'epoll']
    test(
      'servers-' + poller,
      find_program('examples.py'),
      suite: poller == 'auto' ? 'servers' : ['servers', 'matrix'],
      depends: servers,
      env: {
        'WEFT_EXAMPLES': meson.project_build_root() / 'examples',
        'WEFT_HAS_TLS': weft_tls_dep.found() ? '1' : '',
        'WEFT_NETPOLL': poller,
        'PYTHONDONTWRITEBYTECODE': '1',
      },
      timeout: 120,
    )
  endforeach
endif
