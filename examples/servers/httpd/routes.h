/* Deciding what answers a request. */
#pragma once

#include "response.h"

/* Answers requests on a stream until either side has finished. Returns 0 if it ended cleanly. */
int serve_requests(const struct site *site, weft_conn *conn, weft_byte_stream stream);
