/* From the name of a function or a file to where its code lies. */
#pragma once

#include "pmu/base/problems.h"
#include "src/os/procfs.h"

struct code_place {
    char *name;     /* as the user wrote it */
    char *path;     /* NULL for the kernel */
    uint64_t start; /* an offset in the file, or the kernel's address */
    uint64_t size;
    uint64_t code_start; /* of its file */
};

void code_place_free(struct code_place *place);

/* Where to look, and where to complain. */
struct locator {
    const pid_list *processes;
    const char *command;  /* may be NULL */
    bool is_this_machine; /* if not, what cannot be found goes unchecked */
    bool user_space;      /* whether names without a file are looked for there, */
    bool kernel;          /* and then there */
    struct place place;
    const char *key;
    struct problems *problems;
};

#define KERNEL_FILE "kernel"

/* These report why they fail. On success the caller frees the place. */

/*
 * `name` may end in "#N" for the Nth function of that name, or "#g" for the global one. `file` is
 * NULL for the target's own code, or KERNEL_FILE.
 */
bool locate_function(const struct locator *locator, const char *name, const char *file,
                     struct code_place *place);
/* The same, from "NAME" or "NAME@FILE". */
bool locate_named(const struct locator *locator, const char *text, struct code_place *place);
/* All the code of a file, or of the kernel. */
bool locate_file(const struct locator *locator, const char *file, struct code_place *place);
