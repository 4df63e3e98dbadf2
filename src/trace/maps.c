/* Replays the MMAP, exec and FORK records in time order, and searches the process images. */
#include "src/trace/maps.h"

#include "src/util/hashmap.h"

#include <sys/param.h>

enum { NO_IMAGE = UNION_IMAGE };

struct maps_event {
    enum { EVENT_MAP, EVENT_EXEC, EVENT_FORK } type;
    uint32_t order; /* in the file */
    int32_t pid, parent_pid;
    struct mapping mapping; /* only its time is set for the other types */
};

struct process_image {
    uint32_t parent;  /* the image whose mappings it inherited, or NO_IMAGE */
    uint32_t family;  /* the first image of its line of parents */
    size_t inherited; /* how many mappings had been made, by anyone, at the fork */
    int32_t pid;
    bool has_mappings;
};

struct process_moment {
    uint64_t time;
    int32_t pid;
    uint32_t image;
};

static bool read_mapping(struct maps *maps, const struct record *record, struct maps_event *event)
{
    const unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    struct mmap_record mmap;

    if (!mmap_record_parse(record->type, record->misc, record->body, &mmap) || mmap.is_data ||
        !mmap.size || mmap.start == UINT64_MAX || mode == PERF_RECORD_MISC_GUEST_KERNEL ||
        mode == PERF_RECORD_MISC_GUEST_USER)
        return false;
    event->pid = mmap.pid;
    event->mapping = (struct mapping){.start = mmap.start,
                                      .size = MIN(mmap.size, UINT64_MAX - mmap.start),
                                      .offset = mmap.offset,
                                      .binary = binary_table_add(&maps->binaries, &mmap)};
    return true;
}

/* False if the record changes no address space. */
static bool read_event(struct maps *maps, const struct record *record, struct maps_event *event)
{
    struct comm_record comm;
    struct task_record task;

    if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2)
        return read_mapping(maps, record, event);
    if (record->type == PERF_RECORD_COMM && comm_record_parse(record->misc, record->body, &comm)) {
        *event = (struct maps_event){.type = EVENT_EXEC, .pid = comm.pid};
        return comm.is_exec && comm.pid >= 0;
    }
    if (record->type == PERF_RECORD_FORK && task_record_parse(record->body, &task)) {
        *event =
            (struct maps_event){.type = EVENT_FORK, .pid = task.pid, .parent_pid = task.parent_pid};
        /* A FORK that perf synthesizes has no time, and the process has MMAP records of its own. */
        return task.time && task.pid == task.tid && task.pid >= 0 && task.parent_pid >= 0 &&
               task.pid != task.parent_pid;
    }
    return false;
}

void maps_add_record(struct maps *maps, const struct record *record, uint64_t time)
{
    struct maps_event event = {.type = EVENT_MAP};

    if (!read_event(maps, record, &event))
        return;
    event.order = (uint32_t)maps->events.count;
    event.mapping.time = time;
    if (maps->events.count < MAPS_RECORD_LIMIT && (event.type != EVENT_MAP || event.mapping.binary))
        *array_push(&maps->events) = event;
    else if (!maps->dropped_records++ || time < maps->first_dropped_time)
        maps->first_dropped_time = time;
}

struct current_image {
    int32_t key; /* the pid */
    uint32_t image;
};

typedef HASHMAP_OF(struct current_image) current_image_table;

/* The first image of a pid counts from time 0. */
static uint32_t start_image(struct maps *maps, current_image_table *current, int32_t pid,
                            uint64_t time)
{
    const uint32_t image = (uint32_t)maps->images.count;

    *array_push(&maps->images) = (struct process_image){.family = image, .pid = pid};
    *array_push(&maps->image_starts) =
        (struct process_moment){hashmap_find(current, &pid) ? time : 0, pid, image};
    return hashmap_get(current, &pid)->image = image;
}

static uint32_t image_of(struct maps *maps, current_image_table *current, int32_t pid)
{
    const struct current_image *known = hashmap_find(current, &pid);

    return known ? known->image : start_image(maps, current, pid, 0);
}

static void replay_fork(struct maps *maps, current_image_table *current,
                        const struct maps_event *event)
{
    const uint64_t time = event->mapping.time;
    const uint32_t parent_index = image_of(maps, current, event->parent_pid);
    const struct current_image *known = time ? NULL : hashmap_find(current, &event->pid);

    /* Without times, the child's own records may have come first, from another CPU's buffer. */
    const uint32_t index = known && maps->images.items[known->image].parent == NO_IMAGE
                               ? known->image
                               : start_image(maps, current, event->pid, time);
    const struct process_image *parent = &maps->images.items[parent_index];
    struct process_image *child = &maps->images.items[index];

    /* A parent that has mapped nothing is skipped, so that a chain of daemons stays short. */
    const bool skips = time && !parent->has_mappings && parent->parent != NO_IMAGE;
    child->parent = skips ? parent->parent : parent_index;
    child->inherited = skips ? parent->inherited : time ? maps->mappings.count : SIZE_MAX;
    child->family = parent->family;
}

static void replay(struct maps *maps, current_image_table *current, const struct maps_event *event)
{
    if (event->type == EVENT_FORK) {
        replay_fork(maps, current, event);
    } else if (event->type == EVENT_EXEC) {
        if (event->mapping.time)
            start_image(maps, current, event->pid, event->mapping.time);
    } else {
        struct mapping *mapping = array_push(&maps->mappings);

        *mapping = event->mapping;
        mapping->image =
            event->pid == KERNEL_PID ? KERNEL_IMAGE : image_of(maps, current, event->pid);
        maps->images.items[mapping->image].has_mappings = true;
    }
}

static int compare_events(const void *left_event, const void *right_event)
{
    const struct maps_event *left = left_event;
    const struct maps_event *right = right_event;

    return compare_u64(left->mapping.time, right->mapping.time)
               ?: compare_u64(left->order, right->order);
}

static int compare_moments(const void *left_moment, const void *right_moment)
{
    const struct process_moment *left = left_moment;
    const struct process_moment *right = right_moment;
    int order = compare_u64((uint32_t)left->pid, (uint32_t)right->pid);

    order = order ?: compare_u64(left->time, right->time);
    return order ?: compare_u64(left->image, right->image);
}

struct family_mapping {
    uint32_t family;
    const struct mapping *mapping;
};

static int compare_family_mappings(const void *left_item, const void *right_item)
{
    const struct family_mapping *left = left_item;
    const struct family_mapping *right = right_item;

    return compare_u64(left->family, right->family)
               ?: compare_u64(left->mapping->start, right->mapping->start);
}

/* In a cluster of overlapping mappings, each is a change from the first with other code onwards. */
static void add_cluster_changes(struct maps *maps, const struct family_mapping *cluster,
                                size_t count)
{
    const struct mapping *earliest = cluster->mapping;
    const struct mapping *first_other = NULL;

    for (size_t i = 0; i < count; i++)
        earliest = MIN(earliest, cluster[i].mapping);
    for (size_t i = 0; i < count; i++) {
        if (!mapping_is_same_code(earliest, cluster[i].mapping))
            first_other = MIN(first_other ?: cluster[i].mapping, cluster[i].mapping);
    }
    for (size_t i = 0; first_other && i < count; i++) {
        const struct mapping *mapping = cluster[i].mapping;

        if (mapping >= first_other)
            *array_push(&maps->changes) = (struct process_moment){
                mapping->time, maps->images.items[mapping->image].pid, mapping->image};
    }
}

static void find_changes(struct maps *maps)
{
    ARRAY_OF(struct family_mapping) sorted = {0};

    array_each (start, &maps->image_starts)
        *array_push(&maps->changes) = *start;
    array_each (mapping, &maps->mappings)
        *array_push(&sorted) =
            (struct family_mapping){maps->images.items[mapping->image].family, mapping};
    array_sort(&sorted, compare_family_mappings);
    for (size_t first = 0, end = 0; first < sorted.count; first = end) {
        const struct family_mapping *items = sorted.items;

        for (uint64_t reach = items[first].mapping->start + 1;
             end < sorted.count && items[end].family == items[first].family &&
             items[end].mapping->start < reach;
             end++)
            reach = MAX(reach, items[end].mapping->start + items[end].mapping->size);
        add_cluster_changes(maps, &items[first], end - first);
    }
    free(sorted.items);
    array_sort(&maps->changes, compare_moments);
}

/*
 * A module's size includes its data. From Linux 6.4 the data lies elsewhere, so the module's
 * mapping can cover the code of the next modules.
 */
static void end_modules_at_next_module(struct maps *maps)
{
    word_list starts = {0};

    array_each (mapping, &maps->mappings) {
        if (mapping->image == KERNEL_IMAGE)
            *array_push(&starts) = mapping->start;
    }
    array_sort(&starts, compare_words);
    array_each (mapping, &maps->mappings) {
        const size_t next =
            mapping->image == KERNEL_IMAGE
                ? array_lower_bound(&starts, &(uint64_t){mapping->start + 1}, compare_words)
                : starts.count;

        if (next < starts.count)
            mapping->size = MIN(mapping->size, starts.items[next] - mapping->start);
    }
    free(starts.items);
}

void maps_finish(struct maps *maps, const struct metadata *metadata)
{
    current_image_table current = {0};

    binary_table_identify(&maps->binaries, metadata);
    *array_push(&maps->images) = (struct process_image){.family = UNION_IMAGE, .pid = ANY_PID};
    *array_push(&maps->images) = (struct process_image){.family = KERNEL_IMAGE, .pid = KERNEL_PID};
    array_sort(&maps->events, compare_events);
    array_each (event, &maps->events)
        replay(maps, &current, event);
    hashmap_free(&current);
    free(maps->events.items);
    maps->events.items = NULL;
    maps->events.count = 0;
    array_sort(&maps->image_starts, compare_moments);
    end_modules_at_next_module(maps);
    find_changes(maps);
    mapping_tree_build(&maps->tree, &maps->mappings);
}

void maps_free(struct maps *maps)
{
    binary_table_free(&maps->binaries);
    mapping_tree_free(&maps->tree);
    free(maps->mappings.items);
    free(maps->events.items);
    free(maps->images.items);
    free(maps->image_starts.items);
    free(maps->changes.items);
}

static int made_at_or_before(const void *mapping, const void *time)
{
    return ((const struct mapping *)mapping)->time <= *(const uint64_t *)time ? -1 : 1;
}

/* Searches an image and those that it inherited from. False if that would exceed the budget. */
static bool search_image(const struct maps *maps, uint32_t index, struct mapping_window window,
                         struct mapping_search *search, size_t *budget)
{
    const struct mapping *found_before = search->found;
    const struct mapping *next, *unused;
    const struct process_image *image = &maps->images.items[index];

    if (!*budget)
        return false;
    --*budget;
    search->found = NULL;
    for (bool is_settled = mapping_tree_search(&maps->tree, index, window, search, &next);
         !is_settled && image->parent != NO_IMAGE; image = &maps->images.items[image->parent]) {
        const struct mapping_window at_fork = {image->inherited == SIZE_MAX ? 0 : image->inherited,
                                               image->inherited};

        if (!*budget)
            return false;
        --*budget;
        is_settled = mapping_tree_search(&maps->tree, image->parent, at_fork, search, &unused);
    }
    search->found = search->found ?: next;
    if (found_before)
        mapping_search_add(search, found_before);
    return true;
}

/* The process's last image that starts at or before `time`, or NULL. */
static const struct process_moment *image_start_at(const struct maps *maps, int32_t pid,
                                                   uint64_t time)
{
    const struct process_moment *starts = maps->image_starts.items;
    const struct process_moment wanted = {time, pid, UINT32_MAX};
    const size_t next = array_lower_bound(&maps->image_starts, &wanted, compare_moments);

    return next && starts[next - 1].pid == pid ? &starts[next - 1] : NULL;
}

static bool search_process(const struct maps *maps, int32_t pid, struct time_range range,
                           struct mapping_window window, struct mapping_search *search)
{
    const struct process_moment *starts = maps->image_starts.items;
    const struct process_moment *start = image_start_at(maps, pid, range.from);
    size_t budget = MAPS_IMAGE_LIMIT;

    if (!start)
        return true;

    /* Without times, a pid that was reused has several images that start at 0. */
    size_t index = start->time
                       ? (size_t)(start - starts)
                       : array_lower_bound(&maps->image_starts,
                                           &(struct process_moment){.pid = pid}, compare_moments);
    for (; index < maps->image_starts.count && starts[index].pid == pid &&
           starts[index].time <= range.to && !search->has_conflict;
         index++) {
        if (!search_image(maps, starts[index].image, window, search, &budget))
            return false;
    }
    return true;
}

struct maps_result maps_find(const struct maps *maps, int32_t pid, struct time_range range,
                             uint64_t address)
{
    const struct mapping_window window = {
        array_lower_bound(&maps->mappings, &range.from, made_at_or_before),
        array_lower_bound(&maps->mappings, &range.to, made_at_or_before)};
    struct mapping_search search = {.address = address, .end = UINT64_MAX};
    size_t budget = 2; /* neither the union nor the kernel has a parent */

    if (!maps->mappings.count || address == UINT64_MAX)
        return (struct maps_result){MAPS_UNMAPPED, NULL, address, address};
    if ((maps->dropped_records && range.to >= maps->first_dropped_time) ||
        !search_process(maps, pid, range, window, &search))
        return (struct maps_result){MAPS_PAST_LIMIT, NULL, address, address + 1};

    /* One process's mapping does not replace another's, so the union is searched at all times. */
    if (pid == ANY_PID)
        search_image(maps, UNION_IMAGE, (struct mapping_window){0, SIZE_MAX}, &search, &budget);
    if (!search.found)
        search_image(maps, KERNEL_IMAGE, window, &search, &budget);
    if (search.has_conflict)
        return (struct maps_result){MAPS_AMBIGUOUS, NULL, search.start, search.end};
    return (struct maps_result){search.found ? MAPS_FOUND : MAPS_UNMAPPED, search.found,
                                search.start, search.end};
}

uint32_t maps_image_at(const struct maps *maps, int32_t pid, uint64_t time)
{
    const struct process_moment *start = image_start_at(maps, pid, time);

    return start ? start->image : NO_IMAGE;
}

static uint64_t next_own_change(const struct maps *maps, int32_t pid, uint64_t time)
{
    const struct process_moment wanted = {time, pid, UINT32_MAX};
    const size_t index = array_lower_bound(&maps->changes, &wanted, compare_moments);

    return index < maps->changes.count && maps->changes.items[index].pid == pid
               ? maps->changes.items[index].time
               : UINT64_MAX;
}

uint64_t maps_next_change(const struct maps *maps, int32_t pid, uint64_t time)
{
    const uint64_t change =
        MIN(next_own_change(maps, pid, time), next_own_change(maps, KERNEL_PID, time));

    return maps->dropped_records && maps->first_dropped_time > time
               ? MIN(change, maps->first_dropped_time)
               : change;
}
