/* Appends values to growing buffers, and takes values from bounded cursors. */
#include "src/util/bytes.h"

#include "pmu/base/alloc.h"
#include "pmu/base/number.h"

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

void buffer_put(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size)
        memcpy(extend(buffer, size), bytes, size);
}

void buffer_put_zeros(struct buffer *buffer, size_t size)
{
    memset(extend(buffer, size), 0, size);
}

void buffer_put_u32(struct buffer *buffer, uint32_t value)
{
    buffer_put(buffer, &value, sizeof value);
}

void buffer_put_u64(struct buffer *buffer, uint64_t value)
{
    buffer_put(buffer, &value, sizeof value);
}

void buffer_put_padded_text(struct buffer *buffer, const char *text, size_t alignment)
{
    const size_t length = strlen(text);

    buffer_put(buffer, text, length);
    buffer_put_zeros(buffer, (size_t)round_up(length + 1, alignment) - length);
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}

struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
    struct cursor part = *cursor;

    if (size > cursor->left) {
        cursor->left = 0;
        cursor->overrun = true;
        return *cursor;
    }
    part.left = (size_t)size;
    if (size)
        cursor->bytes += size;
    cursor->left -= (size_t)size;
    return part;
}

static void take_value(struct cursor *cursor, void *value, size_t size)
{
    const struct cursor part = cursor_take(cursor, size);

    if (part.left)
        memcpy(value, part.bytes, size);
}

uint16_t cursor_take_u16(struct cursor *cursor)
{
    uint16_t value = 0;

    take_value(cursor, &value, sizeof value);
    return cursor->swapped ? bswap_16(value) : value;
}

uint32_t cursor_take_u32(struct cursor *cursor)
{
    uint32_t value = 0;

    take_value(cursor, &value, sizeof value);
    return cursor->swapped ? bswap_32(value) : value;
}

uint64_t cursor_take_u64(struct cursor *cursor)
{
    uint64_t value = 0;

    take_value(cursor, &value, sizeof value);
    return cursor->swapped ? bswap_64(value) : value;
}

char *cursor_text(struct cursor cursor)
{
    return cursor.left ? xstrndup((const char *)cursor.bytes, cursor.left) : xstrdup("");
}
