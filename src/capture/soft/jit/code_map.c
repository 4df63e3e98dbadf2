/* Tracks a process's executable mappings from its system calls, and reads their code. */
#include "src/capture/soft/jit/code_map.h"

#include "pmu/base/file.h"
#include "pmu/base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define MAPS_SIZE_LIMIT (256 * MIB)

static int open_in_proc(pid_t tid, const char *name, int flags)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/%s", (int)tid, name);

    return open(path, flags | O_CLOEXEC);
}

bool code_map_open(struct code_map *map, pid_t tid)
{
    map->maps_fd = open_in_proc(tid, "maps", O_RDONLY);
    map->memory_fd = open_in_proc(tid, "mem", O_RDWR);
    return map->maps_fd >= 0 && map->memory_fd >= 0;
}

static void free_entry(void *entry)
{
    free(((struct code_map_entry *)entry)->code.path);
    free(entry);
}

void code_map_close(struct code_map *map)
{
    if (map->maps_fd >= 0)
        close(map->maps_fd);
    if (map->memory_fd >= 0)
        close(map->memory_fd);
    tdestroy(map->entries, free_entry);
    code_mappings_free(&map->unreported);
    hashmap_free(&map->devices);
    hashmap_free(&map->inodes);
    for (size_t i = 0; i < CACHED_PAGES; i++)
        free(map->pages[i]);
}

/* The entries do not overlap each other, so a search finds one of those that overlap the key. */
static int compare_entries(const void *left_entry, const void *right_entry)
{
    const struct address_range left = ((const struct code_map_entry *)left_entry)->code.range;
    const struct address_range right = ((const struct code_map_entry *)right_entry)->code.range;

    return left.end <= right.start ? -1 : left.start >= right.end;
}

static struct code_map_entry *find_any(const struct code_map *map, struct address_range range)
{
    const struct code_map_entry key = {.code.range = range};
    struct code_map_entry **node =
        range.start < range.end ? tfind(&key, &map->entries, compare_entries) : NULL;

    return node ? *node : NULL;
}

static struct code_map_entry *find_first(const struct code_map *map, struct address_range range)
{
    struct code_map_entry *first = NULL;

    for (struct code_map_entry *entry; (entry = find_any(map, range));
         range.end = entry->code.range.start)
        first = entry;
    return first;
}

static struct code_mapping part_of(const struct code_mapping *mapping, struct address_range range)
{
    struct code_mapping part = *mapping;

    part.range = range;
    part.offset += range.start - mapping->range.start;
    part.path = xstrdup(mapping->path);
    return part;
}

static void insert_part(struct code_map *map, const struct code_map_entry *whole,
                        struct address_range range)
{
    struct code_map_entry *entry = xcalloc(1, sizeof *entry);

    *entry = *whole;
    entry->code = part_of(&whole->code, range);
    if (!tsearch(entry, &map->entries, compare_entries))
        abort();
}

static void split_at(struct code_map *map, uint64_t address)
{
    struct code_map_entry *entry = find_any(map, (struct address_range){address, address + 1});

    if (!entry || entry->code.range.start == address)
        return;

    const struct address_range rest = {address, entry->code.range.end};
    entry->code.range.end = address;
    insert_part(map, entry, rest);
}

/* Makes every entry lie either inside the range or outside, and forgets the range's bytes. */
static bool isolate(struct code_map *map, struct address_range range)
{
    if (!find_any(map, range))
        return false;
    split_at(map, range.start);
    split_at(map, range.end);
    for (size_t i = 0; i < CACHED_PAGES; i++) {
        if (map->pages[i] && map->pages[i]->address - range.start < range.end - range.start)
            map->pages[i]->address = UINT64_MAX;
    }
    return true;
}

bool code_map_touches(const struct code_map *map, struct address_range range)
{
    return find_any(map, range);
}

bool code_map_remove(struct code_map *map, struct address_range range)
{
    const bool had_code = isolate(map, range);

    for (struct code_map_entry *entry; (entry = find_any(map, range));) {
        tdelete(entry, &map->entries, compare_entries);
        free_entry(entry);
    }
    return had_code;
}

bool code_map_protect(struct code_map *map, struct address_range range, uint32_t protection)
{
    const bool had_code = isolate(map, range);

    for (struct code_map_entry *entry; (entry = find_first(map, range));
         range.start = entry->code.range.end) {
        entry->code.protection = protection;
        entry->has_been_writable |= (protection & PROT_WRITE) != 0;
        if (entry->has_been_writable && entry->stability == CODE_STABLE)
            entry->stability = CODE_VOLATILE;
    }
    return had_code;
}

static void add_unknown_parts(struct code_map *map, const struct code_mapping *mapping)
{
    const struct code_map_entry whole = {*mapping,
                                         .has_been_writable = mapping->protection & PROT_WRITE};

    for (struct address_range rest = mapping->range; rest.start < rest.end;) {
        const struct code_map_entry *known = find_first(map, rest);
        const struct address_range unknown = {rest.start,
                                              known ? known->code.range.start : rest.end};

        if (unknown.start < unknown.end) {
            insert_part(map, &whole, unknown);
            *array_push(&map->unreported) = part_of(mapping, unknown);
        }
        rest.start = known ? known->code.range.end : rest.end;
        if (known && !(known->code.protection & PROT_EXEC))
            code_map_protect(map, mapping->range, mapping->protection);
    }
}

static void note_shared(struct code_map *map, uint64_t inode)
{
    hashmap_get(&map->inodes, &inode)->is_shared = true;
}

static char *read_maps(const struct code_map *map)
{
    size_t size;

    return lseek(map->maps_fd, 0, SEEK_SET) == 0
               ? file_read_to_end(map->maps_fd, MAPS_SIZE_LIMIT, &size)
               : NULL;
}

void code_map_load(struct code_map *map)
{
    AUTO_FREE char *text = read_maps(map);
    struct code_mapping mapping;

    /* A line is "START-END rwxs OFFSET DEVICE INODE PATH". */
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
        char *permissions = strchr(line, ' ') + 1;
        const bool is_code = permissions[2] == 'x';

        if (!is_code && permissions[3] != 's')
            continue;
        permissions[2] = 'x'; /* the parser passes over the mappings of data */
        if (!code_mapping_parse(line, &mapping))
            continue;
        if (mapping.shared)
            note_shared(map, mapping.inode);
        if (is_code && !ranges_overlap(mapping.range, map->ignored))
            add_unknown_parts(map, &mapping);
        free(mapping.path);
    }
}

range_list code_map_all_ranges(const struct code_map *map)
{
    AUTO_FREE char *text = read_maps(map);
    range_list ranges = {0};

    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
        const uint64_t start = strtoull(line, &line, 16);
        const struct address_range range = {start, strtoull(line + 1, NULL, 16)};

        if (!ranges_overlap(range, map->ignored) && (int64_t)start > 0)
            *array_push(&ranges) = range;
    }
    return ranges;
}

static void add_file_mapping(struct code_map *map, struct code_mapping mapping, const char *link,
                             const struct stat *status)
{
    const uint64_t device = status->st_dev;
    const struct device_name *name = hashmap_find(&map->devices, &device);
    char path[PATH_MAX] = "";

    if (name && readlink(link, path, sizeof path - 1) > 0) {
        mapping.major = name->major;
        mapping.minor = name->minor;
        mapping.inode = status->st_ino;
        mapping.path = path;
        add_unknown_parts(map, &mapping);
        return;
    }
    code_map_load(map);

    const struct code_map_entry *loaded = code_map_find(map, mapping.range.start);
    if (!name && loaded && loaded->code.inode == status->st_ino)
        *hashmap_add(&map->devices, &device) =
            (struct device_name){device, loaded->code.major, loaded->code.minor};
}

void code_map_add(struct code_map *map, struct code_mapping mapping, pid_t tid, int fd)
{
    AUTO_FREE char *link = xasprintf("/proc/%d/fd/%d", (int)tid, fd);
    const bool is_code = mapping.protection & PROT_EXEC;
    struct stat status;

    if (fd < 0 && is_code) {
        mapping.path = (char[]){""};
        add_unknown_parts(map, &mapping);
    } else if (fd >= 0 && (is_code || mapping.shared) && stat(link, &status) == 0) {
        if (mapping.shared)
            note_shared(map, status.st_ino);
        if (is_code)
            add_file_mapping(map, mapping, link, &status);
    }
}

void code_map_copy(struct code_map *child, const struct code_map *parent)
{
    struct address_range rest = {0, UINT64_MAX};

    for (const struct code_map_entry *entry; (entry = find_first(parent, rest));
         rest.start = entry->code.range.end)
        insert_part(child, entry, entry->code.range);
    array_each (device, &parent->devices)
        *hashmap_add(&child->devices, &device->key) = *device;
    array_each (note, &parent->inodes)
        *hashmap_add(&child->inodes, &note->key) = *note;
    child->ignored = parent->ignored;
}

struct code_map_entry *code_map_find(const struct code_map *map, uint64_t address)
{
    struct code_map_entry *entry = find_any(map, (struct address_range){address, address + 1});

    return entry && entry->code.protection & PROT_EXEC ? entry : NULL;
}

static bool read_memory(const struct code_map *map, uint64_t address, void *bytes, size_t size)
{
    return pread(map->memory_fd, bytes, size, (off_t)address) == (ssize_t)size;
}

/* The bytes lie in one page. Only pages of stable code are cached. */
static bool read_in_page(struct code_map *map, uint64_t address, uint8_t *bytes, size_t size)
{
    const uint64_t start = address - address % CODE_PAGE_SIZE;
    struct code_page **slot = &map->pages[address / CODE_PAGE_SIZE % CACHED_PAGES];

    if (!*slot || (*slot)->address != start) {
        const struct code_map_entry *mapping = code_map_find(map, address);

        if (!mapping || mapping->stability != CODE_STABLE)
            return mapping && read_memory(map, address, bytes, size);
        *slot = *slot ? *slot : xcalloc(1, sizeof **slot);
        (*slot)->address = UINT64_MAX;
        if (!read_memory(map, start, (*slot)->bytes, CODE_PAGE_SIZE))
            return false;
        (*slot)->address = start;
    }
    memcpy(bytes, (*slot)->bytes + (address - start), size);
    return true;
}

size_t code_map_read(struct code_map *map, uint64_t address, uint8_t *bytes, size_t size)
{
    size_t done = 0;

    while (done < size) {
        const size_t part = MIN(size - done, CODE_PAGE_SIZE - (address + done) % CODE_PAGE_SIZE);

        if (!read_in_page(map, address + done, bytes + done, part))
            break;
        done += part;
    }
    return done;
}
