/* Finds the file that execvp(3) would run. */
#pragma once

/* Returns the path, which the caller frees, or NULL with errno set if no such command can run. */
char *find_command(const char *name);
