/* Reads the build IDs of ELF files and of the running kernel. */
#pragma once

#include "src/util/build_id.h"
#include "src/util/bytes.h"

/* These accept either ELF class and byte order. The size is 0 if there is no build ID. */
struct build_id build_id_of_file(int fd);
struct build_id build_id_of_image(const void *image, size_t size);
struct build_id build_id_of_running_kernel(void);
struct build_id build_id_of_loaded_module(const char *name);

/*
 * For a file without a build ID: a checksum of its size, its first page and its last page, which
 * hold its headers. Two builds nearly always differ in that, but only a build ID is proof. The
 * result is neither 0 nor FINGERPRINT_OF_LOST_FILE.
 */
uint32_t build_id_fingerprint(int fd);

/* Takes the leading pairs of hex digits. */
struct build_id build_id_from_text(const char *text);

/* The ID in hex, and "FOLDER/.build-id/ab/cdef...". The caller frees the results. */
char *build_id_text(const struct build_id *id);
char *build_id_path(const char *folder, const struct build_id *id);
