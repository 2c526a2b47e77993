#include "output/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

enum { PIECE_BYTES = 1 << 16 };

struct Gzip {
    z_stream zip;
    FILE *stream;
    Bytef piece[PIECE_BYTES];
};

Gzip *gzip_open(FILE *stream)
{
    enum { GZIP_WRAPPER = 16, DEFAULT_MEMORY_LEVEL = 8 };
    Gzip *gzip = g_new0(Gzip, 1);
    gzip->stream = stream;
    deflateInit2(&gzip->zip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + GZIP_WRAPPER,
                 DEFAULT_MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    return gzip;
}

static void drain(Gzip *gzip, int flush)
{
    do {
        gzip->zip.next_out = gzip->piece;
        gzip->zip.avail_out = PIECE_BYTES;
        deflate(&gzip->zip, flush);
        fwrite(gzip->piece, 1, PIECE_BYTES - gzip->zip.avail_out, gzip->stream);
    } while (gzip->zip.avail_out == 0);
}

void gzip_write(Gzip *gzip, const char *bytes, size_t length)
{
    for (size_t done = 0; done < length; done += PIECE_BYTES) {
        gzip->zip.next_in = (const Bytef *)bytes + done;
        gzip->zip.avail_in = MIN(length - done, PIECE_BYTES);
        drain(gzip, Z_NO_FLUSH);
    }
}

void gzip_close(Gzip *gzip)
{
    drain(gzip, Z_FINISH);
    deflateEnd(&gzip->zip);
    g_free(gzip);
}
