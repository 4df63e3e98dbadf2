/* Where a conversion goes: standard output, or the file of -o. */
#pragma once

#include "src/cli/cli.h"
#include "src/os/staged_file.h"

struct destination {
    struct outbuf *out; /* cli_stdout, or `buffer` */
    struct outbuf buffer;
    struct staged_file file;
};

/* Prints an error and returns false if the output cannot be written, or would do harm. */
bool destination_open(struct destination *destination, const struct arguments *arguments,
                      bool is_binary);

/* Keeps the file unless `status` tells of a failure. Returns the command's exit status. */
int destination_close(struct destination *destination, int status);
