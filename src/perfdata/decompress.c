/* Decompresses COMPRESSED records with zstd, and splits the result into records. */
#include "src/perfdata/decompress.h"

#include <string.h>

/*
 * A few bytes of zstd can stand for gigabytes. Real records differ at least in their times, and
 * stay far below these bounds, which keep time and memory in proportion to the file.
 */
enum {
    BYTES_PER_BYTE = 4096,
    FREE_RECORDS = 4096, /* allowed on top of one record per compressed byte */
    BUFFER_SIZE = 4 * RECORD_SIZE_LIMIT,
};

#ifdef HAVE_ZSTD

#include <zstd.h>

/* Returns false if the compressed record is used up. */
static bool decompress_more(struct decompressor *decompressor)
{
    if (!decompressor->stream) {
        decompressor->stream = ZSTD_createDStream();
        decompressor->bytes = xreallocarray(NULL, BUFFER_SIZE, 1);
    }
    decompressor->end -= decompressor->start;
    memmove(decompressor->bytes, decompressor->bytes + decompressor->start, decompressor->end);
    decompressor->start = 0;

    ZSTD_inBuffer from = {decompressor->compressed.bytes, decompressor->compressed.left, 0};
    ZSTD_outBuffer to = {decompressor->bytes + decompressor->end, BUFFER_SIZE - decompressor->end,
                         0};
    if (!decompressor->stream ||
        ZSTD_isError(ZSTD_decompressStream(decompressor->stream, &to, &from)))
        decompressor->fault = "they are damaged";
    cursor_take(&decompressor->compressed, from.pos);
    decompressor->end += to.pos;
    decompressor->decompressed_bytes += to.pos;
    return from.pos || to.pos;
}

static void free_stream(void *stream)
{
    ZSTD_freeDStream(stream);
}

#else

static bool decompress_more(struct decompressor *decompressor)
{
    decompressor->fault = "this auxcap was built without zstd (libzstd-dev)";
    return false;
}

static void free_stream(void *stream)
{
    (void)stream;
}

#endif

void decompressor_feed(struct decompressor *decompressor, const struct record *record)
{
    struct cursor body = record->body;

    /* COMPRESSED2 is padded, so it starts with the size of its data. */
    decompressor->compressed =
        record->type == RECORD_COMPRESSED2 ? cursor_take(&body, cursor_take_u64(&body)) : body;
    decompressor->offset = record->offset;
    decompressor->compressed_bytes += decompressor->compressed.left;
    if (body.overrun)
        decompressor->fault = "they are damaged";
}

static bool take_record(struct decompressor *decompressor, struct record *record)
{
    if (decompressor->end - decompressor->start < sizeof(struct perf_event_header))
        return false;

    struct cursor rest = {decompressor->bytes + decompressor->start,
                          decompressor->end - decompressor->start, decompressor->compressed.swapped,
                          false};
    *record = (struct record){.offset = decompressor->offset};
    record->type = cursor_take_u32(&rest);
    record->misc = cursor_take_u16(&rest);

    const uint16_t size = cursor_take_u16(&rest);
    if (size < sizeof(struct perf_event_header))
        decompressor->fault = "they are damaged";
    record->body = cursor_take(&rest, size - sizeof(struct perf_event_header));
    if (rest.overrun)
        return false;
    decompressor->start += size;
    decompressor->records++;
    return true;
}

bool decompressor_next(struct decompressor *decompressor, struct record *record)
{
    if (decompressor->records > decompressor->compressed_bytes + FREE_RECORDS ||
        decompressor->decompressed_bytes >
            decompressor->compressed_bytes * BYTES_PER_BYTE + BUFFER_SIZE)
        decompressor->fault = "they expand by an implausible factor";
    while (!decompressor->fault) {
        if (take_record(decompressor, record))
            return true;
        if (decompressor->fault || !decompress_more(decompressor))
            break;
    }
    return false;
}

void decompressor_close(struct decompressor *decompressor)
{
    if (!decompressor->fault && decompressor->start != decompressor->end)
        decompressor->fault = "the last of them is cut short";
    free_stream(decompressor->stream);
    free(decompressor->bytes);
}
