/* The kernel's changes to its own code, from the TEXT_POKE records. */
#pragma once

#include "src/perfdata/reader.h"

enum { TEXT_POKES_BYTE_LIMIT = 4 * 1024 * 1024 };

/* A zeroed struct is empty. */
struct text_pokes {
    ARRAY_OF(struct poked_byte) bytes; /* by address, then time */
    word_list times;                   /* sorted */
    uint64_t dropped_records;          /* those past TEXT_POKES_BYTE_LIMIT */
};

/* Ignores other records. */
void text_pokes_add_record(struct text_pokes *pokes, const struct record *record, uint64_t time);

/* Call this after the last record, and before any search. */
void text_pokes_finish(struct text_pokes *pokes);
void text_pokes_free(struct text_pokes *pokes);

/*
 * Patches a copy of kcore's bytes at `address` to what the code was at `time`, whenever kcore was
 * copied. Returns the version of that range: 0 if no poke ever touches it, and otherwise a number
 * that grows with each poke there.
 */
uint32_t text_pokes_apply(const struct text_pokes *pokes, uint64_t time, uint64_t address,
                          uint8_t *code, size_t size);

/* The time of the first poke after `time`, anywhere, or UINT64_MAX. */
uint64_t text_pokes_next_change(const struct text_pokes *pokes, uint64_t time);
