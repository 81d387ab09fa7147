weft_sources += files(
  'address.c',
  'copy.c',
  'device.c',
  'dial.c',
  'listen.c',
  'message.c',
  'resolve.c',
  'socket.c',
  'transfer.c',
)
