/*
 * Finds the code of a recording's binaries on this machine: under --symfs, in an unpacked
 * archive, in place, or in the build ID cache. Each file is opened on first use and stays open.
 * Threads may share one struct binaries.
 */
#pragma once

#include "src/symbols/dso.h"
#include "src/trace/recording.h"

enum binary_state {
    /* There is a dso with code. */
    BINARY_VERIFIED,
    BINARY_UNVERIFIED, /* the recording has no build ID for it, so the path was used */

    /* There is no code. */
    BINARY_MISSING,
    BINARY_MISMATCHED, /* the file at its path is another build */
    BINARY_AMBIGUOUS,  /* several files had its path, and the recording does not tell them apart */
    BINARY_GENERATED,  /* JIT or other anonymous code */
    BINARY_UPROBES,    /* the page where the kernel runs an instruction that a uprobe displaced */
    BINARY_NO_KCORE,   /* kernel code without --kcore. There may be a dso that has only functions */
    BINARY_UNLOADED_MODULE, /* the kernel's symbols are from a time without this module */
    BINARY_STATE_COUNT,
};

struct binary_code {
    const struct dso
        *dso; /* may be NULL. One build has one dso, as has the kernel with its modules */
    enum binary_state state;
};

/* Each may be NULL. They are borrowed. */
struct binary_places {
    const char *symfs;
    const char *buildid_dir; /* in place of ~/.debug */
    const char *copy;        /* a file that stands for the binary that has its build ID */
};

/* The recording must outlive the result. */
struct binaries *binaries_create(const struct recording *recording, struct binary_places places);
void binaries_free(struct binaries *binaries);

/* This takes a lock, so keep the result. */
struct binary_code binaries_get(struct binaries *binaries, const struct binary *binary);

/* The same state, without reading any symbols. A module's state can change when they are read. */
enum binary_state binaries_check(struct binaries *binaries, const struct binary *binary);

/*
 * Where the binary's code was found; for the kernel, its symbols. NULL if nothing was found, for
 * this process's own vdso, and for a kernel in the recording's kcore_dir.
 */
const char *binaries_file_path(struct binaries *binaries, const struct binary *binary);

/* The path of an opened file that has been rewritten in place, or NULL. Ask after decoding. */
const char *binaries_find_changed(struct binaries *binaries);

/* For a message such as "PATH PROBLEM. REMEDY". Both are NULL for BINARY_VERIFIED. */
struct binary_advice {
    const char *problem;
    const char *remedy;
};

const struct binary_advice *binary_state_advice(enum binary_state state);
