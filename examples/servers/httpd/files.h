/* Static files. */
#pragma once

#include "response.h"

/* Answers with the file at path, which is still percent-encoded and may have a query after it. */
int respond_file(struct client *client, const char *path);
