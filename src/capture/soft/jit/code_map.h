/* A process's executable mappings, and which of them can be trusted not to change. */
#pragma once

#include "src/os/procfs.h"
#include "src/util/hashmap.h"

#include <sys/stat.h>

enum {
    CODE_PAGE_SIZE = 4096,
    CACHED_PAGES = 256,
};

struct file_identity {
    uint64_t device, inode;
};

static inline struct file_identity file_identity_of(const struct stat *status)
{
    return (struct file_identity){status->st_dev, status->st_ino};
}

static inline bool file_identity_equal(struct file_identity left, struct file_identity right)
{
    return left.inode && left.inode == right.inode && left.device == right.device;
}

enum stability {
    CODE_UNCHECKED, /* none of the code has run */
    CODE_STABLE,    /* a decoder can read the code from its file */
    CODE_VOLATILE,
    CODE_WITH_RSEQ, /* the kernel aborts a restartable sequence by address, and would miss a copy */
};

/* A mapping that is executable, or has been. */
struct code_map_entry {
    struct code_mapping code;
    enum stability stability;
    struct file_identity file; /* set by the check */
    bool has_been_writable;
};

struct code_page {
    uint64_t address;
    uint8_t bytes[CODE_PAGE_SIZE];
};

/* stat() and /proc/PID/maps name the same device differently on some file systems. */
struct device_name {
    uint64_t key; /* st_dev */
    uint32_t major, minor;
};

struct inode_note {
    uint64_t key;
    uint64_t stable_device; /* 1 + the st_dev of a file whose code has been taken as stable */
    bool is_shared;         /* a file with this inode has had a shared mapping */
};

typedef ARRAY_OF(struct address_range) range_list;

struct code_map {
    /* These stay open, because a process can later forbid opening them. */
    int maps_fd;
    int memory_fd;

    void *entries;                /* a tsearch() tree of struct code_map_entry */
    code_mapping_list unreported; /* new mappings, for the caller to take */
    struct address_range ignored; /* the runtime's window */
    HASHMAP_OF(struct device_name) devices;
    HASHMAP_OF(struct inode_note) inodes;
    struct code_page *pages[CACHED_PAGES];
};

#define NO_CODE_MAP ((struct code_map){.maps_fd = -1, .memory_fd = -1})

bool code_map_open(struct code_map *map, pid_t tid);
void code_map_close(struct code_map *map);

/* Gives a forked child what is known of its parent. */
void code_map_copy(struct code_map *child, const struct code_map *parent);

/* Adds the executable mappings that are not known yet. This takes time for every mapping. */
void code_map_load(struct code_map *map);

/* All the mappings of the process, outside the window. The caller frees the items. */
range_list code_map_all_ranges(const struct code_map *map);

/* These follow a system call. The first two return whether the range had any code. */
bool code_map_remove(struct code_map *map, struct address_range range);
bool code_map_protect(struct code_map *map, struct address_range range, uint32_t protection);

/* `fd` is the thread's descriptor of the mapped file, or -1. `mapping` does not name the file. */
void code_map_add(struct code_map *map, struct code_mapping mapping, pid_t tid, int fd);

bool code_map_touches(const struct code_map *map, struct address_range range);

/* The known mapping that makes the address executable, or NULL. */
struct code_map_entry *code_map_find(const struct code_map *map, uint64_t address);

/* Decides the mapping's stability, unless that is known. */
void code_map_check(struct code_map *map, struct code_map_entry *mapping, pid_t tid);
bool code_map_has_stable_file(const struct code_map *map, const struct stat *file);

/* Copies as many of the bytes as are executable, and returns their number. */
size_t code_map_read(struct code_map *map, uint64_t address, uint8_t *bytes, size_t size);

static inline bool ranges_overlap(struct address_range left, struct address_range right)
{
    return left.start < right.end && right.start < left.end;
}
