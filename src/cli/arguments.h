/* A command's options: reading them, and describing them. */
#pragma once

#include "src/cli/cli.h"

struct known_option {
    struct cli_option option;
    bool is_switch;    /* the option also takes =on or =off, to override a profile */
    bool takes_suffix; /* its short form may have a value joined to it */
};

typedef ARRAY_OF(struct known_option) option_table;

/* All of a command's options. The caller frees the items. */
option_table arguments_options_of(const struct command *command);

/* Parses the arguments after the command's name, and runs it or shows its help. */
int arguments_run_command(const struct command *command, int argc, char **argv);
