/* Bytes in a ring buffer, which lie in two parts if they wrap at its end. */
#pragma once

#include "src/util/bytes.h"

#include <sys/uio.h>

struct span {
    struct iovec parts[2];
};

static inline struct span span_of(const struct buffer *buffer)
{
    return (struct span){{{buffer->bytes, buffer->size}}};
}

static inline size_t span_size(struct span span)
{
    return span.parts[0].iov_len + span.parts[1].iov_len;
}
