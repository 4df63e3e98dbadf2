/*
 * An output file that gets its name only when it is complete, so a failure keeps the earlier file.
 */
#pragma once

#include "pmu/base/problems.h"

/* Only one can be open at a time, because a fatal signal removes it. */
struct staged_file {
    int fd;
    const char *name; /* as the user gave it */
    char *path;       /* without symbolic links; NULL for a device or a FIFO, which is written to */
    char *temporary;  /* beside `path` */
};

/* A new file has mode 0600, and a replaced file keeps its mode. Borrows `name`. */
bool staged_file_open(struct staged_file *file, const char *name, struct problems *problems);

/* Closes the file and gives it its name. `write_error` is the errno of a failed write, or 0. */
bool staged_file_commit(struct staged_file *file, int write_error, struct problems *problems);

/* Closes and removes the file. */
void staged_file_discard(struct staged_file *file);
