/*
 * Writes a tar archive in the pax format, compressed with zstd, in one pass and in constant memory.
 * Only the owner can read its members.
 */
#pragma once

#include "src/util/outbuf.h"

struct tar;

/* Returns NULL if this build has no zstd. A failed write is noted in `out`. */
struct tar *tar_begin(struct outbuf *out);

void tar_add_directory(struct tar *tar, const char *path);
void tar_add_link(struct tar *tar, const char *path, const char *target);

/* Follow this with calls of tar_write() for exactly `size` bytes. */
void tar_add_file(struct tar *tar, const char *path, uint64_t size);
void tar_write(struct tar *tar, const void *bytes, size_t size);

/* Ends the archive and frees `tar`. Returns the number of compressed bytes. */
uint64_t tar_end(struct tar *tar);
