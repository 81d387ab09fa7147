project('echo', 'c')

executable('echo', 'echo.c', dependencies: dependency('weft'))
