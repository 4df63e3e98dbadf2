/* Reading and writing files whole. */
#pragma once

#include "pmu/base/problems.h"

/*
 * The content with a NUL after it, for the caller to free; `size` may be NULL. On failure: NULL,
 * with errno set, to EFBIG if the file holds more than `limit` bytes.
 */
char *read_file(const char *path, size_t limit, size_t *size);

/* The same, from where a descriptor stands. `size` is required. */
char *read_to_end(int fd, size_t limit, size_t *size);

/* A value from sysfs or /proc without its trailing white space, or NULL. The caller frees it. */
char *read_value(const char *path);

/* A file that a person wrote, as UTF-8 without a byte-order mark, or NULL. The caller frees it. */
char *read_text_file(const char *path, size_t limit, struct problems *problems);

/* Cuts the next line out of the text at *cursor, whatever its line ending. NULL at the end. */
char *next_line(char **cursor);

/* The names in it, unsorted; none if it cannot be read. The caller frees the list. */
string_list list_directory(const char *path);

bool is_regular_file(const char *path);

#define TO_THE_END UINT64_MAX

/* These return 0 or an errno. A copy goes on from where `from` stands, and stops at its end. */
int write_all(int fd, const void *bytes, size_t size);
int copy_bytes(int from, int to, uint64_t size);
