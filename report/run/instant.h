/* Reads a capture while its process writes it, so that the figures agree with one another. */
#pragma once

#include "capture/reader.h"

/* As capture_read_at. The run counts as lasting until now. */
char *instant_read(struct capture *capture, int fd, uint64_t start);
