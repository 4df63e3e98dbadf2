/* A command's options: reading them, and describing them. */
#pragma once

#include "src/cli/cli.h"

/* Parses the arguments after the command's name, and runs it or shows its help. */
int run_command(const struct command *command, int argc, char **argv);
