/* Resolves the name of a function or a DSO to a range of code. */
#pragma once

#include "pmu/base/problems.h"
#include "src/os/procfs.h"

struct code_range {
    char *name;     /* as the user wrote it */
    char *path;     /* NULL for the kernel */
    uint64_t start; /* a file offset, or an address in the kernel */
    uint64_t size;
    uint64_t code_start; /* the offset of the file's first executable segment */
};

void code_range_free(struct code_range *range);

/* Where to look for a name, and where to report errors. */
struct resolver {
    const pid_list *processes;
    const char *command;  /* may be NULL */
    bool is_this_machine; /* if false, a name that is not found is only a warning */
    bool user_space;      /* a name without @FILE is looked up in the target's DSOs */
    bool kernel;          /* or, if the target has no DSOs, in the kernel */
    struct source_location location;
    const char *key;
    struct problems *problems;
};

/* Reports an error against the resolver's option. Evaluates to false. */
#define resolver_error(resolver, ...) \
    problem_error((resolver)->problems, (resolver)->location, (resolver)->key, __VA_ARGS__)

/* The file name that stands for the kernel, as in "schedule@kernel". */
#define RESOLVE_KERNEL_DSO "kernel"

/* These functions report their own errors. On success the caller frees the range. */

/*
 * `name` may end in "#N" for the Nth function of that name, or "#g" for the global function. `file`
 * may be RESOLVE_KERNEL_DSO, or NULL to search the target's DSOs.
 */
bool resolve_function(const struct resolver *resolver, const char *name, const char *file,
                      struct code_range *range);
/* Like resolve_function(), for "NAME" or "NAME@FILE". */
bool resolve_function_spec(const struct resolver *resolver, const char *text,
                           struct code_range *range);
/* All the code of a file, or of the kernel. */
bool resolve_dso(const struct resolver *resolver, const char *file, struct code_range *range);
