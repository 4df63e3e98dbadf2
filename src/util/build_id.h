/* A GNU build ID, cut to the size that perf.data can store. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { BUILD_ID_LIMIT = 20 };

/* Stands for the fingerprint of a mapped file that was no longer at its path. */
#define FINGERPRINT_OF_LOST_FILE UINT32_MAX

struct build_id {
    uint8_t bytes[BUILD_ID_LIMIT]; /* zeros fill up a short ID */
    uint8_t size;                  /* 0 if there is no ID */
};

/* The size is left out, because an older perf does not record it. */
static inline int build_id_compare(const struct build_id *left, const struct build_id *right)
{
    return memcmp(left->bytes, right->bytes, sizeof left->bytes);
}

/* A missing ID matches nothing. */
static inline bool build_id_matches(const struct build_id *left, const struct build_id *right)
{
    return left->size && right->size && build_id_compare(left, right) == 0;
}

/* From BUILD_ID_LIMIT bytes whose size is not recorded. Linkers make IDs of 8, 16 or 20 bytes. */
static inline struct build_id build_id_from_padded(const uint8_t *bytes)
{
    struct build_id id = {.size = BUILD_ID_LIMIT};

    memcpy(id.bytes, bytes, sizeof id.bytes);
    while (id.size && !memcmp(id.bytes + id.size - 4, (const uint8_t[4]){0}, 4))
        id.size -= 4;
    return id;
}
