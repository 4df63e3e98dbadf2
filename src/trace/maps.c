#include "src/trace/maps.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/report/search.h"

#include <search.h>
#include <sys/param.h>

enum {
    MAPPING_LIMIT = 256 * 1024,
    TASK_LIMIT = 256 * 1024,
    PATH_BYTES_LIMIT = 4 * 1024 * 1024,
    SEARCH_DEPTH = 64, /* how many mappings that start below an address are looked at */
    ANCESTOR_LIMIT = 16,
    MISC_HAS_BUILD_ID = 1 << 14,
};

bool binary_has_id(const struct binary *binary)
{
    return memcmp(&binary->id, &(struct recorded_id){0}, sizeof binary->id) != 0;
}

static int compare_binaries(const void *left_binary, const void *right_binary)
{
    const struct binary *left = left_binary;
    const struct binary *right = right_binary;
    const int order = strcmp(left->path, right->path);

    return order ? order : memcmp(&left->id, &right->id, sizeof left->id);
}

static const struct binary *intern(struct maps *maps, const struct binary *wanted)
{
    struct binary **known = tfind(wanted, &maps->binary_tree, compare_binaries);

    if (known || maps->path_bytes > PATH_BYTES_LIMIT)
        return known ? *known : NULL;

    struct binary *binary = xcalloc(1, sizeof *binary);
    *binary = (struct binary){xstrdup(wanted->path), wanted->id, wanted->in_kernel};
    *array_push(&maps->binaries) = binary;
    maps->path_bytes += sizeof *binary + strlen(binary->path);
    tsearch(binary, &maps->binary_tree, compare_binaries);
    return binary;
}

static bool is_generated(const char *path)
{
    static const char *const prefixes[] = {"//anon", "/memfd:", "/dev/zero", "/anon_hugepage",
                                           "/SYSV",  "[heap]",  "[anon:"};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (text_after(path, prefixes[i]))
            return true;
    }
    return false;
}

/* In place of the device and the inode, MMAP2 can have a build ID. */
static void take_identity(struct cursor *body, uint16_t misc, struct recorded_id *id)
{
    const struct cursor identity = take_bytes(body, sizeof(uint32_t) + sizeof *id);

    if (identity.left && (misc & MISC_HAS_BUILD_ID))
        memcpy(id, identity.bytes + sizeof(uint32_t), MIN(identity.bytes[0], sizeof *id));
    take_u64(body); /* protection and flags */
}

static void add_mapping(struct maps *maps, const struct record *record)
{
    struct cursor body = record->body;
    struct mapping mapping = {.pid = (int32_t)take_u32(&body),
                              .order = (uint32_t)maps->mappings.count};
    struct binary binary = {.in_kernel = mapping.pid == KERNEL_PID};

    take_u32(&body); /* tid */
    mapping.start = take_u64(&body);
    mapping.size = take_u64(&body);
    mapping.offset = take_u64(&body);
    if (record->type == PERF_RECORD_MMAP2)
        take_identity(&body, record->misc, &binary.id);
    if (body.overrun || (record->misc & PERF_RECORD_MISC_MMAP_DATA))
        return;

    AUTO_FREE char *path = cursor_text(body);
    binary.path = path;
    maps->generated += is_generated(path);
    mapping.binary = maps->mappings.count < MAPPING_LIMIT ? intern(maps, &binary) : NULL;
    if (!mapping.binary)
        return;
    *array_push(&maps->mappings) = mapping;
    mapping.pid = ANY_PID;
    if (!binary.in_kernel)
        *array_push(&maps->mappings) = mapping;
}

void maps_add_record(struct maps *maps, const struct record *record)
{
    struct cursor body = record->body;

    if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2) {
        add_mapping(maps, record);
    } else if (maps->tasks.count < TASK_LIMIT) {
        const int32_t pid = (int32_t)take_u32(&body);
        const int32_t parent = record->type == PERF_RECORD_FORK ? (int32_t)take_u32(&body) : pid;

        *array_push(&maps->tasks) = (struct task){(int32_t)take_u32(&body), pid, parent};
    }
}

static int compare_mappings(const void *left_mapping, const void *right_mapping)
{
    const struct mapping *left = left_mapping;
    const struct mapping *right = right_mapping;
    int order = compare_u64((uint32_t)left->pid, (uint32_t)right->pid);

    order = order ? order : compare_u64(left->start, right->start);
    return order ? order : compare_u64(left->order, right->order);
}

static int compare_tids(const void *left, const void *right)
{
    return compare_u64((uint32_t)((const struct task *)left)->tid,
                       (uint32_t)((const struct task *)right)->tid);
}

/* Of the records for one task, keeps one, and prefers one that names a parent. */
static void settle_tasks(struct maps *maps)
{
    size_t kept = 0;

    array_sort(&maps->tasks, compare_tids);
    array_each (task, &maps->tasks) {
        if (!kept || maps->tasks.items[kept - 1].tid != task->tid)
            maps->tasks.items[kept++] = *task;
        else if (task->parent != task->pid)
            maps->tasks.items[kept - 1] = *task;
    }
    maps->tasks.count = kept;
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp((*(struct binary *const *)left)->path, (*(struct binary *const *)right)->path);
}

static void keep_binary(void *binary)
{
    (void)binary;
}

/* The kernel's map has a symbol's name after that of its build ID. */
static void identify(struct maps *maps, const struct identified_file *file)
{
    static const char *const suffixes[] = {"", "_text", "_stext"};

    for (size_t i = 0; i < (file->path[0] == '[' ? COUNT_OF(suffixes) : 1); i++) {
        AUTO_FREE char *path = xasprintf("%s%s", file->path, suffixes[i]);
        const struct binary *wanted = &(struct binary){.path = path};
        struct binary **found = bsearch(&wanted, maps->binaries.items, maps->binaries.count,
                                        sizeof *found, compare_paths);

        if (found && !binary_has_id(*found))
            (*found)->id = file->id;
    }
}

void maps_settle(struct maps *maps, const struct metadata *metadata)
{
    tdestroy(maps->binary_tree, keep_binary);
    maps->binary_tree = NULL;
    array_sort(&maps->mappings, compare_mappings);
    array_sort(&maps->binaries, compare_paths);
    settle_tasks(maps);
    array_each (file, &metadata->build_ids) {
        if (maps->binaries.count)
            identify(maps, file);
    }
}

void maps_free(struct maps *maps)
{
    tdestroy(maps->binary_tree, keep_binary);
    array_each (binary, &maps->binaries) {
        free((*binary)->path);
        free(*binary);
    }
    free(maps->binaries.items);
    free(maps->mappings.items);
    free(maps->tasks.items);
}

static const struct task *find_task(const struct maps *maps, int32_t tid)
{
    return maps->tasks.count ? bsearch(&(struct task){.tid = tid}, maps->tasks.items,
                                       maps->tasks.count, sizeof(struct task), compare_tids)
                             : NULL;
}

int32_t maps_pid_of(const struct maps *maps, int32_t tid)
{
    const struct task *task = find_task(maps, tid);

    return tid < 0 ? ANY_PID : task ? task->pid : tid;
}

static bool is_same_code(const struct mapping *left, const struct mapping *right)
{
    return left->binary == right->binary &&
           left->start - left->offset == right->start - right->offset;
}

/* The latest of the process's own mappings that has the address. */
static const struct mapping *find_own(const struct maps *maps, int32_t pid, uint64_t address)
{
    const struct mapping wanted = {.pid = pid, .order = UINT32_MAX, .start = address};
    const struct mapping *found = NULL;
    const size_t end = array_lower_bound(&maps->mappings, &wanted, compare_mappings);

    for (size_t i = end; i && end - i < SEARCH_DEPTH && maps->mappings.items[i - 1].pid == pid;
         i--) {
        const struct mapping *mapping = &maps->mappings.items[i - 1];

        if (address - mapping->start >= mapping->size)
            continue;
        if (found && pid == ANY_PID && !is_same_code(found, mapping))
            return NULL;
        if (!found || mapping->order > found->order)
            found = mapping;
    }
    return found;
}

const struct mapping *maps_find(const struct maps *maps, int32_t pid, uint64_t address)
{
    for (size_t generation = 0; generation < ANCESTOR_LIMIT; generation++) {
        const struct mapping *mapping = find_own(maps, pid, address);
        const struct task *task = find_task(maps, pid);

        if (mapping)
            return mapping;
        if (!task || task->parent == pid)
            break;
        pid = task->parent;
    }
    return find_own(maps, KERNEL_PID, address);
}
