weft_sources += files(host_machine.cpu_family() + '.S')
