/* The files in profiles/, compiled into the program. The Makefile generates the table. */
#pragma once

struct builtin_profile {
    const char *file_name; /* such as "timing.ini" */
    const char *text;
};

/* The table ends with a row that has no file name. */
extern const struct builtin_profile builtin_profiles[];
