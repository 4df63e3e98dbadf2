/* Whether the code in a mapped file can be trusted to stay as it is. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* `maps` is the text of the process's /proc/PID/maps. */
bool code_file_is_stable(const char *path, uint64_t inode, pid_t tid, const char *maps);
