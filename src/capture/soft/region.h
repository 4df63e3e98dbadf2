/* The memory that auxcap shares with a traced process. Both sides see these same structures. */
#pragma once

#include <stdint.h>

enum {
    CODE_SIZE = 64 << 20,
    TABLE_SIZE = 1 << 16,
    LOG_SIZE = 1 << 14,
    THREAD_LIMIT = 1024,
};

/* As the instruction set numbers them. */
enum reg {
    REG_AX = 0,
    REG_CX = 1,
    REG_11 = 11,
    REG_COUNT = 16,
};

enum branch {
    BRANCH_NOT_TAKEN,
    BRANCH_TAKEN,
    BRANCH_INDIRECT,
    BRANCH_NONE,
};

/* A thread finds its own through the GS base. */
struct thread_area {
    uint64_t spills[REG_COUNT];
    uint64_t target; /* of the indirect branch under way */

    /* The log fills from LOG_SIZE down to 1, so that testing for a full one needs no flags. */
    uint32_t next_entry;
    uint8_t branches[LOG_SIZE + 1];

    /* Where each led: the address for an indirect branch, else a point's index in the low half. */
    uint64_t destinations[LOG_SIZE + 1];
} __attribute__((aligned(4096)));

struct region {
    uint8_t code[CODE_SIZE];

    /* For each value of a target's low 16 bits, the offset in `code` of a chain of comparisons. */
    uint32_t table[TABLE_SIZE];
    struct thread_area threads[THREAD_LIMIT];
};
