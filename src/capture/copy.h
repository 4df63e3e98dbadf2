/* Writing and copying in full. Each returns 0 or an errno. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int write_all(int fd, const void *bytes, size_t size);

/* Both go on from where `from` stands. The second stops early at its end. */
int copy_to_end(int from, int to);
int copy_bytes(int from, int to, uint64_t size);
