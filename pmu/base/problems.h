/*
 * The one way in which failure is reported: a function adds to a problem list, carries on where it
 * can, and leaves printing to the command. A message gives the cause and the remedy.
 */
#pragma once

#include "pmu/base/array.h"

/* Where something was written. `file` is borrowed; it may also be an option, such as "-e". */
struct source_location {
    const char *file;
    unsigned line; /* 0 if there is none */
};

#define NO_LOCATION ((struct source_location){0})
#define IN_FILE(path) ((struct source_location){.file = (path)})

enum severity {
    SEVERITY_ERROR,
    SEVERITY_WARNING,
};

struct problem {
    enum severity severity;
    char *file; /* may be NULL */
    unsigned line;
    char *term; /* the term or key at fault; may be NULL */
    char *message;
    struct problem_group *group; /* private to problems.c */
};

/*
 * A zeroed list is empty. If `errors` is not 0, the list has an error. A warning that recurs on
 * several lines is listed once, with a count.
 */
struct problems {
    ARRAY_OF(struct problem) list;
    size_t errors; /* counts repeats too, so that a caller can tell whether a step failed */

    /* Private to problems.c. */
    void *groups; /* a tsearch() tree of struct problem_group */
    size_t listed[SEVERITY_WARNING + 1];
};

/* Returns false, so that a failing function can end with it. */
bool problem_error(struct problems *problems, struct source_location location, const char *term,
                   const char *format, ...) PRINTF_LIKE(4);
void problem_warning(struct problems *problems, struct source_location location, const char *term,
                     const char *format, ...) PRINTF_LIKE(4);

/* An error that concerns no term and no line. `file` may be NULL. Returns false. */
#define problem_fail(problems, file, ...) problem_error(problems, IN_FILE(file), NULL, __VA_ARGS__)

/* Puts the problems that have a line first, in line order. The others keep their order. */
void problems_sort(struct problems *problems);
void problems_free(struct problems *problems);

const char *problem_severity_name(enum severity severity);
