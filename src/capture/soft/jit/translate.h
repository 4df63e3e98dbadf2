/* Decodes the program's code with Zydis, and chooses the replacement for each instruction. */
#pragma once

#include "src/capture/soft/jit/code_cache.h"
#include "src/capture/soft/jit/watches.h"

enum {
    TRANSLATION_SIZE_LIMIT =
        16 << 10, /* the most that one block adds to the code or the state map */
    SUCCESSOR_LIMIT = 16,
};

/* The blocks that may follow the last block that a thread has asked for, the likeliest first. */
struct successors {
    struct successor {
        struct block_name name;
        bool is_looked_up; /* the branch to the block is a return */
    } items[SUCCESSOR_LIMIT];
    size_t count, done;
};

struct translator {
    struct code_cache *cache;
    struct code_map *map;
    const struct watches *watches;
    struct successors *successors;
    pid_t tid; /* any live thread of the process */
};

struct translation {
    bool has_code;
    bool is_gap;            /* the code should be traced, but can change */
    enum obstacle obstacle; /* if set, nothing has been translated */
};

/* Translates the block unless that has been done, and enters the block in its lookup table. */
struct translation translate_block(const struct translator *translator, uint64_t ip,
                                   bool from_traced);

/* Translates the next of the successors, unless there is none. That needs no `tid`. */
bool translate_ahead(const struct translator *translator);
