/* A process's executable mappings, and which of them can be trusted not to change. */
#pragma once

#include "src/os/procfs.h"

#include <sys/stat.h>

/* Why a process cannot be followed, where more than one place can find that out. */
#define REASON_GS "it uses the GS segment"
#define REASON_32_BIT "it runs 32-bit code"

enum {
    CODE_PAGE_SIZE = 4096,
    CACHED_PAGES = 64,
};

struct mapping {
    struct code_mapping code;
    bool stable; /* it may run from a copy, and a decoder can read it from its file */
    bool is_new; /* in the last refresh */
};

struct code_page {
    uint64_t address; /* 0 if it holds nothing */
    uint8_t bytes[CODE_PAGE_SIZE];
};

struct code_map {
    /* Kept open, because a process can later forbid opening them. */
    int maps_fd;
    int memory_fd;

    ARRAY_OF(struct mapping) mappings;
    ARRAY_OF(struct address_range) patched; /* code that has been writable at some time */
    struct address_range ignored;           /* auxcap's own region */
    struct code_page *pages;
};

bool code_map_open(struct code_map *map, pid_t tid);
void code_map_close(struct code_map *map);

/* Reads the mappings again. Returns whether code that was stable has gone or changed. */
bool code_map_refresh(struct code_map *map, pid_t tid);

/* Notes that the range is about to become writable. */
void code_map_note_patch(struct code_map *map, struct address_range range);

const struct mapping *code_map_find(const struct code_map *map, uint64_t address);
bool code_map_is_stable(const struct code_map *map, uint64_t address);
bool code_map_has_stable_file(const struct code_map *map, const struct stat *file);
bool code_map_touches(const struct code_map *map, struct address_range range);

/* Copies as many of the bytes as are stable code, and returns their number. */
size_t code_map_read(struct code_map *map, uint64_t address, uint8_t *bytes, size_t size);

static inline bool ranges_overlap(struct address_range left, struct address_range right)
{
    return left.start < right.end && right.start < left.end;
}
