/* The files that hold a target's code. */
#pragma once

#include "src/os/procfs.h"

/*
 * The programs first, then their libraries: those that the processes have mapped, or else those
 * that the command is linked with. `command` may be NULL. The caller frees the list.
 */
string_list code_files_of(const pid_list *processes, const char *command);

/*
 * The real path of what a user means by `name`: a file, one of `known` ("libc" will do for
 * libc.so.6), a program in PATH, or a system library. NULL if there is none. The caller frees it.
 */
char *code_file_find(const char *name, const string_list *known);
