/*
 * Finds the shared cache lines in two passes. Most lines have one user, so the first pass marks the
 * candidates in a table without keys, and the second keeps the details of only those lines.
 */
#include "src/report/operations/sharing.h"

#include "pmu/base/text.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    CACHE_LINE_SIZE = 64,
    PHYSICAL_SPACE = -3, /* beside KERNEL_PID and ANY_PID */
    ACCESS_LIMIT = 2 * 1024 * 1024,
    BYTES_PER_CELL = 16, /* of trace; so the table has several cells for each record */
    LEAST_CELL_BITS = 10,
    MOST_CELL_BITS = 25,
};

/* A cell is 0 while no line has used it, or the code of its only user, or this value. */
#define SEVERAL_USERS UINT32_MAX

struct builder {
    struct sharing_report *report;
    uint32_t *cells;
    unsigned cell_bits;
    uint64_t past_limit;
    uint64_t without_process; /* of the samples that have only a virtual address */
};

static bool is_access(const struct operation *operation)
{
    return (operation->kind == OPERATION_LOAD || operation->kind == OPERATION_STORE) &&
           operation_has(operation, OPERATION_ADDRESS);
}

/* Only physical addresses show the memory that several processes share. */
static struct line_key line_of(const struct builder *builder, const struct operation *operation,
                               const struct sample_id *id)
{
    const struct maps *maps = &builder->report->scope->recording->sideband.maps;
    const uint64_t address = operation->fields[OPERATION_ADDRESS],
                   mask = -(uint64_t)CACHE_LINE_SIZE;

    if (operation_has(operation, OPERATION_PHYSICAL_ADDRESS))
        return (struct line_key){operation->fields[OPERATION_PHYSICAL_ADDRESS] & mask,
                                 PHYSICAL_SPACE, 0};
    if ((int64_t)address < 0)
        return (struct line_key){address & mask, KERNEL_PID, 0};
    return (struct line_key){address & mask, sample_pid(id),
                             maps_image_at(maps, sample_pid(id), id->time)};
}

/* Each CPU has an idle task of its own, whose ID is 0. */
static int32_t user_of(const struct sample_id *id)
{
    return id->tid > 0 ? id->tid : -2 - MIN(id->cpu, CPU_LIMIT);
}

static uint32_t *cell_of(const struct builder *builder, struct line_key line)
{
    const uint64_t key = line.address / CACHE_LINE_SIZE ^ (uint64_t)line.space << 42;

    return &builder->cells[hash_bucket(key, builder->cell_bits)];
}

static bool mark_line(void *context, const struct operation *operation, const struct sample_id *id)
{
    if (is_access(operation)) {
        uint32_t *cell = cell_of(context, line_of(context, operation, id));
        const uint32_t code = (uint32_t)user_of(id);

        *cell = operation->is_from_peer || (*cell && *cell != code) ? SEVERAL_USERS : code;
    }
    return true;
}

static bool add_access(void *context, const struct located_operation *located)
{
    struct builder *builder = context;
    struct sharing_report *report = builder->report;
    const struct operation *operation = located->operation;
    const uint64_t address = operation->fields[OPERATION_ADDRESS];
    const struct access_counts counts = {
        operation->kind == OPERATION_LOAD, operation->kind == OPERATION_STORE,
        operation->is_from_peer, operation->fields[OPERATION_LATENCY]};
    const struct access_key key = {line_of(builder, operation, located->id),
                                   site_key_of(located->site), user_of(located->id),
                                   address % CACHE_LINE_SIZE};

    if (!is_access(operation))
        return true;
    access_counts_add(&report->sum, counts);
    builder->without_process += key.line.space == ANY_PID && located->id->cpu >= 0;
    if (*cell_of(builder, key.line) != SEVERAL_USERS)
        return true;

    struct line_access *access = hashmap_find(&report->accesses, &key);
    if (!access && report->accesses.count < ACCESS_LIMIT) {
        access = hashmap_add(&report->accesses, &key);
        *access =
            (struct line_access){key, located->site, .address = address, .first = *located->id};
    }
    if (access)
        access_counts_add(&access->counts, counts);
    builder->past_limit += !access;
    return true;
}

static int compare_line_keys(struct line_key left, struct line_key right)
{
    if (left.address != right.address)
        return compare_u64(left.address, right.address);
    return compare_u64((uint64_t)left.space, (uint64_t)right.space)
               ?: compare_u64(left.image, right.image);
}

static int compare_accesses(const void *left_access, const void *right_access)
{
    const struct line_access *left = left_access, *right = right_access;

    return compare_line_keys(left->key.line, right->key.line)
               ?: compare_u64(left->key.offset, right->key.offset)
               ?: compare_u64((uint32_t)left->key.user, (uint32_t)right->key.user)
               ?: site_compare(left->site, right->site);
}

/* Enough of a set of users to tell whether it has a user other than a given one. */
struct user_set {
    bool has_any, has_several;
    int32_t first;
};

struct users {
    struct user_set all, storing;
};

static void user_set_add(struct user_set *set, int32_t user)
{
    set->has_several |= set->has_any && set->first != user;
    set->first = set->has_any ? set->first : user;
    set->has_any = true;
}

static bool has_other(struct user_set set, int32_t user)
{
    return set.has_several || (set.has_any && set.first != user);
}

/* Also adds up the group's counts. */
static struct users survey(struct access_group *group)
{
    struct users users = {0};

    for (const struct line_access *access = group->accesses;
         access < group->accesses + group->count; access++) {
        access_counts_add(&group->counts, access->counts);
        user_set_add(&users.all, access->key.user);
        if (access->counts.stores)
            user_set_add(&users.storing, access->key.user);
    }
    return users;
}

static bool conflicts(const struct line_access *access, struct users users, bool stores_here)
{
    return has_other(users.storing, access->key.user) ||
           (stores_here && has_other(users.all, access->key.user));
}

static uint64_t count_samples(const struct line_access *access)
{
    return access->counts.loads + access->counts.stores;
}

/* The accesses of an offset are sorted by user. */
static int32_t busiest_user(const struct access_group *offset)
{
    uint64_t most = 0, sum = 0;
    int32_t busiest = 0;

    for (const struct line_access *access = offset->accesses;
         access < offset->accesses + offset->count; access++) {
        sum = count_samples(access) +
              (access > offset->accesses && access[-1].key.user == access->key.user ? sum : 0);
        if (sum > most) {
            most = sum;
            busiest = access->key.user;
        }
    }
    return busiest;
}

/*
 * A thread that only initializes or polls the threads' own counters does not make the sharing true.
 */
static bool suffers_from_neighbours(const struct access_group *offset,
                                    const struct access_group *line)
{
    enum { NEGLIGIBLE_FACTOR = 16 };
    const int32_t user = busiest_user(offset);
    uint64_t here = 0, elsewhere = 0;

    for (const struct line_access *access = line->accesses; access < line->accesses + line->count;
         access++) {
        if (access->key.user == user)
            continue;
        if (access->key.offset == offset->accesses->key.offset)
            here += count_samples(access);
        else
            elsewhere += access->counts.stores;
    }
    return elsewhere / NEGLIGIBLE_FACTOR > here;
}

/* Sets the offset's kind, and adds the samples that show that kind to the line's votes. */
static void judge_offset(struct access_group *offset, const struct access_group *line,
                         struct users line_users, uint64_t *votes)
{
    const struct users users = survey(offset);

    if (users.storing.has_any && users.all.has_several && !suffers_from_neighbours(offset, line))
        offset->sharing = SHARING_TRUE;
    for (const struct line_access *access = offset->accesses;
         access < offset->accesses + offset->count; access++) {
        if (offset->sharing != SHARING_TRUE && conflicts(access, line_users, users.storing.has_any))
            offset->sharing = SHARING_FALSE;
    }
    votes[offset->sharing] += offset->counts.loads + offset->counts.stores;
}

/* A line can have both kinds, and gets the kind of most of its samples. */
static void add_line(struct sharing_report *report, const struct line_access *first, size_t count)
{
    struct shared_line line = {.all = {.accesses = first, .count = count},
                               .is_physical = first->key.line.space == PHYSICAL_SPACE};
    const struct users users = survey(&line.all);
    uint64_t votes[SHARING_KIND_COUNT] = {0};

    if (!users.all.has_several && !line.all.counts.peer_loads)
        return;
    for (size_t i = 0; i < count; i++) {
        if (!i || first[i].key.offset != first[i - 1].key.offset)
            array_push(&line.offsets)->accesses = &first[i];
        line.offsets.items[line.offsets.count - 1].count++;
    }
    array_each (offset, &line.offsets)
        judge_offset(offset, &line.all, users, votes);
    if (votes[SHARING_FALSE] || votes[SHARING_TRUE])
        line.all.sharing =
            votes[SHARING_FALSE] > votes[SHARING_TRUE] ? SHARING_FALSE : SHARING_TRUE;
    *array_push(&report->lines) = line;
}

static int compare_lines(const void *left_line, const void *right_line)
{
    const struct access_group *left = &((const struct shared_line *)left_line)->all;
    const struct access_group *right = &((const struct shared_line *)right_line)->all;

    return compare_u64(left->sharing == SHARING_NONE, right->sharing == SHARING_NONE)
               ?: compare_u64(right->counts.peer_loads, left->counts.peer_loads)
               ?: compare_u64(right->counts.cycles, left->counts.cycles)
               ?: compare_line_keys(left->accesses->key.line, right->accesses->key.line);
}

static void group_accesses(struct sharing_report *report)
{
    const struct line_access *accesses = report->accesses.items;

    array_sort(&report->accesses, compare_accesses);
    for (size_t first = 0, end = 0; first < report->accesses.count; first = end) {
        while (end < report->accesses.count &&
               !compare_line_keys(accesses[first].key.line, accesses[end].key.line))
            end++;
        add_line(report, &accesses[first], end - first);
    }
    array_sort(&report->lines, compare_lines);
}

void sharing_report_build(struct sharing_report *report, struct sample_scope *scope)
{
    struct builder builder = {.report = report, .cell_bits = LEAST_CELL_BITS};

    *report = (struct sharing_report){.scope = scope};
    while (builder.cell_bits < MOST_CELL_BITS &&
           bit(builder.cell_bits) * BYTES_PER_CELL < scope->recording->index.aux_bytes)
        builder.cell_bits++;
    builder.cells = xcalloc((size_t)bit(builder.cell_bits), sizeof *builder.cells);
    operations_read(scope->recording, &(struct operation_visitor){&builder, mark_line});
    operations_visit(scope, add_access, &builder);
    free(builder.cells);
    group_accesses(report);
    if (builder.past_limit)
        *array_push(&scope->warnings) =
            xasprintf("the table of shared lines is full, so %" PRIu64 " samples are left out. "
                      "Select a part with --time or --tid",
                      builder.past_limit);
    if (builder.without_process)
        *array_push(&scope->warnings) =
            xasprintf("the process of %" PRIu64
                      " samples is not known, so equal addresses of different processes can look "
                      "shared. Record with timestamps (ts_enable)",
                      builder.without_process);
    if (report->sum.loads && !report->sum.stores)
        *array_push(&scope->warnings) =
            xstrdup("there are no samples of stores, so true and false sharing cannot be told "
                    "apart. Record with \"auxcap record -p cache-misses\"");
}

void sharing_report_free(struct sharing_report *report)
{
    array_each (line, &report->lines)
        free(line->offsets.items);
    free(report->lines.items);
    hashmap_free(&report->accesses);
}
