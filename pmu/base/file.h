/* Reading and writing files whole. */
#pragma once

#include "pmu/base/problems.h"

#include <errno.h>
#include <unistd.h>

/* musl lacks this macro of glibc. */
#ifndef TEMP_FAILURE_RETRY
#define TEMP_FAILURE_RETRY(call)                           \
    ({                                                     \
        __typeof__(call) result_;                          \
        while ((result_ = (call)) == -1 && errno == EINTR) \
            ;                                              \
        result_;                                           \
    })
#endif

/*
 * Returns the content, NUL-terminated, for the caller to free. `size` may be NULL. On failure it
 * returns NULL and sets errno, to EFBIG if the file holds more than `limit` bytes.
 */
char *file_read(const char *path, size_t limit, size_t *size);

/* Like file_read(), from a descriptor's current offset. `size` is required. */
char *file_read_to_end(int fd, size_t limit, size_t *size);

/* A value from sysfs or /proc without its trailing white space, or NULL. The caller frees it. */
char *file_read_value(const char *path);

/* A file that a person wrote, as UTF-8 without a byte-order mark, or NULL. The caller frees it. */
char *file_read_text(const char *path, size_t limit, struct problems *problems);

/* The directory's entries, unsorted, or an empty list on failure. The caller frees the list. */
string_list file_list_directory(const char *path);

/* What follows the last slash. Unlike basename(), this is the same in every C library. */
const char *file_base_name(const char *path);

/* The first path that matches the glob(3) pattern, or NULL. The caller frees it. */
char *file_find(const char *pattern);

/* ioctl(2), whose request is signed in some C libraries and unsigned in others. */
int file_ioctl(int fd, unsigned long request, void *argument);

bool file_is_regular(const char *path);
bool file_is_directory(const char *path);
/* Whether both paths lead to one existing file. */
bool file_is_same(const char *left, const char *right);
bool file_is_open_as(const char *path, int fd);

#define FILE_TO_THE_END UINT64_MAX

/* Both return 0 or an errno. file_copy() starts at the offset of `from`, and stops early at EOF. */
int file_write_all(int fd, const void *bytes, size_t size);
int file_copy(int from, int to, uint64_t size);
