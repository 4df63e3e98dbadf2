/* Quoting for the commands that auxcap suggests. */
#pragma once

/* The path as a shell word that no command takes for an option. The caller frees the result. */
char *shell_quote_path(const char *path);
