#include "base/gzip.h"

#include "base/util.h"

enum {
    GZIP_WINDOW = MAX_WBITS + 16,
};

void gzip_open(struct gzip *gzip, FILE *out)
{
    *gzip = (struct gzip){.out = out};
    if (deflateInit2(&gzip->stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        exit_out_of_memory();
}

static void drain(struct gzip *gzip, int flush)
{
    uint8_t chunk[1 << 14];
    do {
        gzip->stream.next_out = chunk;
        gzip->stream.avail_out = sizeof chunk;
        deflate(&gzip->stream, flush);
        if (gzip->out)
            fwrite(chunk, 1, sizeof chunk - gzip->stream.avail_out, gzip->out);
    } while (!gzip->stream.avail_out);
    gzip->stream.next_out = NULL;
}

void gzip_write(struct gzip *gzip, const void *bytes, size_t size)
{
    gzip->stream.next_in = bytes;
    gzip->stream.avail_in = size;
    drain(gzip, Z_NO_FLUSH);
}

void gzip_close(struct gzip *gzip)
{
    drain(gzip, Z_FINISH);
    deflateEnd(&gzip->stream);
}
