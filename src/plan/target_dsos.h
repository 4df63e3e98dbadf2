/* Finds the DSOs of a target: its programs and their shared libraries. */
#pragma once

#include "src/os/procfs.h"

/*
 * The paths of the DSOs that the processes have mapped or, without processes, of the command and
 * the libraries that it is linked with. A program comes before its libraries. `command` may be
 * NULL. The caller frees the list.
 */
string_list target_dsos_list(const pid_list *processes, const char *command);

/*
 * The real path of the DSO that a user means by `name`: a file, a DSO in `known` ("libc" matches
 * libc.so.6), a program in PATH, or a system library. NULL if there is no match. The caller frees
 * the path.
 */
char *target_dsos_find(const char *name, const string_list *known);

/*
 * The path that the MMAP2 record of a running process has for the DSO at `path`. The two differ if
 * `path` goes through /proc/PID/root. The caller frees the result.
 */
char *target_dsos_mmap_path(const char *path);
