/* Creates the file to record into, without destroying an earlier one. */
#pragma once

#include "pmu/base/problems.h"

struct output_file {
    int fd;
    char *path;   /* of the file that was created; NULL for a device */
    char *backup; /* where the earlier file went; NULL if there was none */
};

/* An existing regular file becomes PATH.old. The new one has mode 0600. */
bool output_create(struct output_file *output, const char *path, struct problems *problems);

/* Removes the new file and puts the earlier one back. */
void output_undo(const struct output_file *output);

/* Returns 0 or an errno: some file systems report a failed write only now. */
int output_close(struct output_file *output);
