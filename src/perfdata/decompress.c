#include "src/perfdata/decompress.h"

#include <string.h>

/*
 * A few bytes of zstd can stand for gigabytes. Real records differ at least in their times, and
 * stay far below these bounds, which keep time and memory in proportion to the file.
 */
enum {
    BYTES_PER_BYTE = 4096,
    FREE_RECORDS = 4096, /* beyond one for each byte */
    ROOM = 4 * RECORD_SIZE_LIMIT,
};

#ifdef HAVE_ZSTD

#include <zstd.h>

/* False if there is no more to be had. */
static bool expand(struct expander *expander)
{
    if (!expander->stream) {
        expander->stream = ZSTD_createDStream();
        expander->bytes = xreallocarray(NULL, ROOM, 1);
    }
    expander->end -= expander->start;
    memmove(expander->bytes, expander->bytes + expander->start, expander->end);
    expander->start = 0;

    ZSTD_inBuffer from = {expander->packed.bytes, expander->packed.left, 0};
    ZSTD_outBuffer to = {expander->bytes + expander->end, ROOM - expander->end, 0};
    if (!expander->stream || ZSTD_isError(ZSTD_decompressStream(expander->stream, &to, &from)))
        expander->fault = "they are damaged";
    take_bytes(&expander->packed, from.pos);
    expander->end += to.pos;
    expander->expanded_bytes += to.pos;
    return from.pos || to.pos;
}

static void free_stream(void *stream)
{
    ZSTD_freeDStream(stream);
}

#else

static bool expand(struct expander *expander)
{
    expander->fault = "this auxcap was built without zstd (libzstd-dev)";
    return false;
}

static void free_stream(void *stream)
{
    (void)stream;
}

#endif

void expander_feed(struct expander *expander, const struct record *record)
{
    struct cursor body = record->body;

    /* The newer kind is padded, and so says how long its data is. */
    expander->packed =
        record->type == RECORD_COMPRESSED2 ? take_bytes(&body, take_u64(&body)) : body;
    expander->offset = record->offset;
    expander->packed_bytes += expander->packed.left;
    if (body.overrun)
        expander->fault = "they are damaged";
}

static bool take_record(struct expander *expander, struct record *record)
{
    if (expander->end - expander->start < sizeof(struct perf_event_header))
        return false;

    struct cursor rest = {expander->bytes + expander->start, expander->end - expander->start,
                          expander->packed.swapped, false};
    *record = (struct record){.offset = expander->offset};
    record->type = take_u32(&rest);
    record->misc = take_u16(&rest);

    const uint16_t size = take_u16(&rest);
    if (size < sizeof(struct perf_event_header))
        expander->fault = "they are damaged";
    record->body = take_bytes(&rest, size - sizeof(struct perf_event_header));
    if (rest.overrun)
        return false;
    expander->start += size;
    expander->records++;
    return true;
}

bool expander_next(struct expander *expander, struct record *record)
{
    if (expander->records > expander->packed_bytes + FREE_RECORDS ||
        expander->expanded_bytes > expander->packed_bytes * BYTES_PER_BYTE + ROOM)
        expander->fault = "they expand to more than any recording does";
    while (!expander->fault) {
        if (take_record(expander, record))
            return true;
        if (expander->fault || !expand(expander))
            break;
    }
    return false;
}

void expander_close(struct expander *expander)
{
    if (!expander->fault && expander->start != expander->end)
        expander->fault = "the last of them is cut short";
    free_stream(expander->stream);
    free(expander->bytes);
}
