/*
 * Creates the file that a command writes. A command that fails leaves the earlier files as they
 * were.
 */
#pragma once

#include "pmu/base/problems.h"
#include "src/os/backup.h"

struct output_file {
    int fd;
    bool is_pipe;
    char *path;           /* of the file that was created; NULL for a device or a pipe */
    char *directory;      /* that was created for the file; usually NULL */
    string_list parts;    /* what else was created in that directory, in order */
    struct backup backup; /* of the earlier file, until output_file_keep() */
};

/*
 * An existing regular file becomes PATH.old. The new file has mode 0600. With `may_be_pipe`, "-" is
 * standard output, and opening a FIFO waits until the FIFO has a reader or a signal is pending.
 */
bool output_file_create(struct output_file *output, const char *path, bool may_be_pipe,
                        struct problems *problems);
/* The same for perf's directory form, in which the file is PATH/data. */
bool output_file_create_directory(struct output_file *output, const char *path,
                                  struct problems *problems);

/* Creates NAME or SUBDIRECTORY/NAME in that directory. Returns a descriptor, or -1 with errno. */
int output_file_create_part(struct output_file *output, const char *name);

/* Whether writing `path` would rename or delete the open file `input`. */
bool output_file_would_replace(const char *path, int input);

/* Removes the new file, and restores the earlier file and its PATH.old. */
void output_file_undo(struct output_file *output);
/*
 * Has SIGINT, SIGTERM and SIGHUP undo the output before they end auxcap, until the file is closed.
 */
void output_file_undo_on_signals(struct output_file *output);

/* Deletes the earlier PATH.old, whose place the earlier file has taken. Closing does that too. */
void output_file_keep(struct output_file *output);

/* Returns 0 or an errno: some file systems report a failed write only now. */
int output_file_close(struct output_file *output);

/*
 * Closes an output that is of use only if it is complete. `error` is 0, or the errno of a failed
 * write. On any error this undoes the output, adds a problem about `name`, and returns false.
 */
bool output_file_finish(struct output_file *output, const char *name, int error,
                        struct problems *problems);
