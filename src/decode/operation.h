/* A format whose trace is a series of records, each about one sampled operation, as SPE's is. */
#pragma once

#include "src/decode/decoder.h"

enum operation_kind { OPERATION_OTHER, OPERATION_LOAD, OPERATION_STORE, OPERATION_BRANCH };

/* The numbers that a record can have. Latencies are in cycles. */
enum operation_field {
    OPERATION_PC,
    OPERATION_ADDRESS,
    OPERATION_PHYSICAL_ADDRESS,
    OPERATION_TARGET,
    OPERATION_LATENCY,
    OPERATION_ISSUE_LATENCY,
    OPERATION_TRANSLATION_LATENCY,
    OPERATION_EVENTS, /* for write_events() */
    OPERATION_SOURCE, /* of a load's data, for write_source() */
    OPERATION_CONTEXT_ID,
    OPERATION_TIMESTAMP, /* in ticks */
    OPERATION_FIELD_COUNT,
};

/* What an operation can try, and can miss. A branch misses if it is mispredicted. */
enum operation_chance { CHANCE_L1D, CHANCE_LLC, CHANCE_TLB, CHANCE_BRANCH, CHANCE_COUNT };

/* A zeroed struct is empty. */
struct operation {
    enum operation_kind kind;
    uint32_t present;                       /* a bit for each field that the record has */
    uint64_t fields[OPERATION_FIELD_COUNT]; /* 0 for the others */
    uint8_t tried, missed;                  /* a bit for each chance */
    bool is_from_peer;                      /* a load's data came from another core's cache */
};

enum { OPERATION_TEXT_LIMIT = 256 };

struct operation_ops {
    /* Adds a packet of the CPU's stream. Returns true if the packet completes the record. */
    bool (*add_packet)(struct operation *operation, const struct packet *packet,
                       const struct trace_info *info, int32_t cpu);

    /* These write less than OPERATION_TEXT_LIMIT bytes, and return the end of the text. */
    char *(*write_events)(char *out, uint64_t events);
    char *(*write_source)(char *out, uint64_t source, const struct trace_info *info);
};

static inline bool operation_has(const struct operation *operation, enum operation_field field)
{
    return operation->present >> field & 1;
}
