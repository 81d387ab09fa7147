foreach name : ['pipeline', 'fanout']
  test('example-' + name, executable(name, name + '.c', dependencies: weft_dep), suite: 'examples')
endforeach
