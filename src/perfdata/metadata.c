#include "src/perfdata/metadata.h"

#include "pmu/base/number.h"

#include <endian.h>
#include <string.h>

enum {
    EXCLUDE_KERNEL_BIT = 5,
    SAMPLE_ID_ALL_BIT = 18,
    PMU_LIMIT = 4096, /* more than any machine has, and it bounds the search for one */
};

/* Compilers fill bit-fields from the low end on little-endian machines, else from the high end. */
static bool attr_flag(uint64_t flags, unsigned position, bool swapped)
{
    const bool little_endian = (BYTE_ORDER == LITTLE_ENDIAN) != swapped;

    return flags & bit(little_endian ? position : 63 - position);
}

void metadata_add_event(struct metadata *metadata, struct cursor attr, struct cursor ids)
{
    struct file_event *event = array_push(&metadata->events);

    event->type = take_u32(&attr);
    take_u32(&attr); /* size */
    event->config = take_u64(&attr);
    take_u64(&attr); /* period */
    event->sample_type = take_u64(&attr);
    event->read_format = take_u64(&attr);

    const uint64_t flags = take_u64(&attr);
    event->excludes_kernel = attr_flag(flags, EXCLUDE_KERNEL_BIT, attr.swapped);
    event->has_trailers = attr_flag(flags, SAMPLE_ID_ALL_BIT, attr.swapped);

    /* An older attr ends before some of these, which then read as 0. */
    take_bytes(&attr, 3 * sizeof(uint64_t)); /* wake-up and breakpoint type, config1, config2 */
    event->branch_type = take_u64(&attr);
    event->user_registers = take_u64(&attr);
    take_u64(&attr); /* stack size and clock */
    event->interrupt_registers = take_u64(&attr);
    while (ids.left >= sizeof(uint64_t))
        *array_push(&metadata->ids) = (struct event_id){take_u64(&ids), metadata->events.count - 1};
}

static int compare_ids(const void *left, const void *right)
{
    return compare_u64(((const struct event_id *)left)->id, ((const struct event_id *)right)->id);
}

struct file_event *metadata_find_event(struct metadata *metadata, uint64_t id)
{
    /* Sorting again only after a doubling keeps a file that interleaves attrs from taking ages. */
    if (metadata->ids.count >= 2 * metadata->sorted_ids) {
        array_sort(&metadata->ids, compare_ids);
        metadata->sorted_ids = metadata->ids.count;
    }
    if (!metadata->sorted_ids)
        return NULL;

    const struct event_id *found = bsearch(&(struct event_id){.id = id}, metadata->ids.items,
                                           metadata->sorted_ids, sizeof *found, compare_ids);
    return found ? &metadata->events.items[found->event] : NULL;
}

static void replace(char **text, char *replacement)
{
    free(*text);
    *text = replacement;
}

static void read_event_names(struct metadata *metadata, struct cursor body)
{
    const uint32_t count = take_u32(&body);
    const uint32_t attr_size = take_u32(&body);

    for (size_t i = 0; i < count && i < metadata->events.count && body.left; i++) {
        take_bytes(&body, attr_size);

        const uint64_t id_count = take_u32(&body);
        replace(&metadata->events.items[i].name, take_string(&body));
        take_bytes(&body, id_count * sizeof(uint64_t));
    }
}

static void read_pmu_mappings(struct metadata *metadata, struct cursor body)
{
    for (uint32_t count = take_u32(&body); count && body.left && metadata->pmus.count < PMU_LIMIT;
         count--) {
        struct pmu_mapping *mapping = array_push(&metadata->pmus);

        mapping->type = take_u32(&body);
        mapping->name = take_string(&body);
    }
}

static void read_build_id(struct metadata *metadata, struct cursor body)
{
    take_u32(&body); /* pid */

    const struct cursor id = take_bytes(&body, round_up(BUILD_ID_LIMIT, RECORD_ALIGNMENT));
    if (body.left) {
        struct identified_file *file = array_push(&metadata->build_ids);

        memcpy(file->id.bytes, id.bytes, BUILD_ID_LIMIT);
        file->path = cursor_text(body);
    }
}

/* The section is a run of the records that a pipe has. */
static void read_build_ids(struct metadata *metadata, struct cursor body)
{
    while (body.left) {
        take_bytes(&body, offsetof(struct perf_event_header, size));
        read_build_id(metadata,
                      take_bytes(&body, take_u16(&body) - sizeof(struct perf_event_header)));
    }
}

bool metadata_wants(uint64_t feature)
{
    return feature == FEATURE_ARCH || feature == FEATURE_HOSTNAME || feature == FEATURE_OSRELEASE ||
           feature == FEATURE_EVENT_DESC || feature == FEATURE_PMU_MAPPINGS ||
           feature == FEATURE_CPUID || feature == FEATURE_BUILD_ID;
}

void metadata_add_feature(struct metadata *metadata, uint64_t feature, struct cursor body)
{
    if (feature == FEATURE_ARCH)
        replace(&metadata->arch, take_string(&body));
    else if (feature == FEATURE_HOSTNAME)
        replace(&metadata->hostname, take_string(&body));
    else if (feature == FEATURE_OSRELEASE)
        replace(&metadata->kernel, take_string(&body));
    else if (feature == FEATURE_CPUID)
        replace(&metadata->cpuid, take_string(&body));
    else if (feature == FEATURE_BUILD_ID)
        read_build_ids(metadata, body);
    else if (feature == FEATURE_EVENT_DESC)
        read_event_names(metadata, body);
    else if (feature == FEATURE_PMU_MAPPINGS)
        read_pmu_mappings(metadata, body);
}

static void read_attr_record(struct metadata *metadata, struct cursor body)
{
    struct cursor peek = body;

    take_u32(&peek);

    const uint32_t size = take_u32(&peek);
    const struct cursor attr = take_bytes(&body, size ? size : PERF_ATTR_SIZE_VER0);
    if (attr.left >= PERF_ATTR_SIZE_VER0)
        metadata_add_event(metadata, attr, body);
}

static void read_event_update(struct metadata *metadata, struct cursor body)
{
    const uint64_t what = take_u64(&body);
    struct file_event *event = metadata_find_event(metadata, take_u64(&body));

    if (event && what == EVENT_UPDATE_NAME)
        replace(&event->name, cursor_text(body));
}

void metadata_add_record(struct metadata *metadata, uint32_t type, struct cursor body)
{
    if (type == RECORD_ATTR) {
        read_attr_record(metadata, body);
    } else if (type == RECORD_EVENT_UPDATE) {
        read_event_update(metadata, body);
    } else if (type == RECORD_BUILD_ID) {
        read_build_id(metadata, body);
    } else if (type == RECORD_FEATURE) {
        const uint64_t feature = take_u64(&body);

        metadata_add_feature(metadata, feature, body);
    }
}

struct trailer metadata_trailer(struct metadata *metadata, struct cursor body)
{
    const struct file_event *event = metadata->events.items;

    /* Events may differ in their trailers only if each trailer ends in its event's id. */
    if (event && (event->sample_type & PERF_SAMPLE_IDENTIFIER)) {
        const struct file_event *owner =
            metadata_find_event(metadata, trailer_of(body, PERF_SAMPLE_IDENTIFIER).id);

        event = owner ? owner : event;
    }
    return trailer_of(body, event && event->has_trailers ? event->sample_type : 0);
}

const char *metadata_pmu_name(const struct metadata *metadata, uint64_t type)
{
    array_each (mapping, &metadata->pmus) {
        if (mapping->type == type)
            return mapping->name;
    }
    return NULL;
}

void metadata_free(struct metadata *metadata)
{
    array_each (event, &metadata->events)
        free(event->name);
    array_each (mapping, &metadata->pmus)
        free(mapping->name);
    array_each (file, &metadata->build_ids)
        free(file->path);
    free(metadata->build_ids.items);
    free(metadata->cpuid);
    free(metadata->events.items);
    free(metadata->ids.items);
    free(metadata->pmus.items);
    free(metadata->arch);
    free(metadata->hostname);
    free(metadata->kernel);
}
