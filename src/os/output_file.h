/* Creates the file to record into, without destroying an earlier one. */
#pragma once

#include "pmu/base/problems.h"

struct output_file {
    int fd;
    bool is_pipe;
    char *path;      /* of the file that was created; NULL for a device or a pipe */
    char *directory; /* that was created for it; usually NULL */
    char *backup;    /* where the earlier file went; NULL if there was none */
};

/*
 * An existing regular file becomes PATH.old. The new one has mode 0600. With `may_be_pipe`, "-" is
 * standard output, and a FIFO is waited for until it has a reader or a signal is pending.
 */
bool output_create(struct output_file *output, const char *path, bool may_be_pipe,
                   struct problems *problems);
/* The same for perf's directory form, in which the file is PATH/data. */
bool output_create_directory(struct output_file *output, const char *path,
                             struct problems *problems);

/* Removes the new file and puts the earlier one back. */
void output_undo(const struct output_file *output);
/* Returns 0 or an errno: some file systems report a failed write only now. */
int output_close(struct output_file *output);
