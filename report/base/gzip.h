/* Compresses as gzip does, piece by piece. */
#pragma once

#include <stdio.h>

#define ZLIB_CONST
#include <zlib.h>

struct gzip {
    FILE *out;       /* NULL if only the size is wanted */
    z_stream stream; /* its total_out lags by what zlib holds back, which is under 1 MB */
};

void gzip_open(struct gzip *gzip, FILE *out);
void gzip_write(struct gzip *gzip, const void *bytes, size_t size);
void gzip_close(struct gzip *gzip);
