echo_example = executable('echo', 'echo.c', dependencies: weft_dep)
