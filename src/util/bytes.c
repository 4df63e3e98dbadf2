#include "src/util/bytes.h"

#include "pmu/base/alloc.h"
#include "pmu/base/number.h"
#include "src/perfdata/format.h"

#include <byteswap.h>
#include <string.h>

static uint8_t *extend(struct buffer *buffer, size_t size)
{
    if (!buffer->bytes || size > buffer->capacity - buffer->size) {
        buffer->capacity = 2 * (buffer->size + size);
        buffer->bytes = xreallocarray(buffer->bytes, buffer->capacity, 1);
    }
    buffer->size += size;
    return buffer->bytes + buffer->size - size;
}

void put_bytes(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size)
        memcpy(extend(buffer, size), bytes, size);
}

void put_zeros(struct buffer *buffer, size_t size)
{
    memset(extend(buffer, size), 0, size);
}

void put_u32(struct buffer *buffer, uint32_t value)
{
    put_bytes(buffer, &value, sizeof value);
}

void put_u64(struct buffer *buffer, uint64_t value)
{
    put_bytes(buffer, &value, sizeof value);
}

void put_padded_text(struct buffer *buffer, const char *text, size_t alignment)
{
    const size_t length = strlen(text);

    put_bytes(buffer, text, length);
    put_zeros(buffer, round_up(length + 1, alignment) - length);
}

void put_string(struct buffer *buffer, const char *text)
{
    put_u32(buffer, (uint32_t)round_up(strlen(text) + 1, STRING_ALIGNMENT));
    put_padded_text(buffer, text, STRING_ALIGNMENT);
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}

struct cursor take_bytes(struct cursor *cursor, uint64_t size)
{
    struct cursor part = *cursor;

    if (size > cursor->left) {
        cursor->left = 0;
        cursor->overrun = true;
        return *cursor;
    }
    part.left = size;
    if (size)
        cursor->bytes += size;
    cursor->left -= size;
    return part;
}

static void take_value(struct cursor *cursor, void *value, size_t size)
{
    const struct cursor part = take_bytes(cursor, size);

    if (part.left)
        memcpy(value, part.bytes, size);
}

uint16_t take_u16(struct cursor *cursor)
{
    uint16_t value = 0;

    take_value(cursor, &value, sizeof value);
    return cursor->swapped ? bswap_16(value) : value;
}

uint32_t take_u32(struct cursor *cursor)
{
    uint32_t value = 0;

    take_value(cursor, &value, sizeof value);
    return cursor->swapped ? bswap_32(value) : value;
}

uint64_t take_u64(struct cursor *cursor)
{
    uint64_t value = 0;

    take_value(cursor, &value, sizeof value);
    return cursor->swapped ? bswap_64(value) : value;
}

char *cursor_text(struct cursor cursor)
{
    return cursor.left ? xstrndup((const char *)cursor.bytes, cursor.left) : xstrdup("");
}

char *take_string(struct cursor *cursor)
{
    const uint32_t size = take_u32(cursor);

    return cursor_text(take_bytes(cursor, size));
}
