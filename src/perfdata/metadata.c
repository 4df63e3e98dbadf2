/* Collects a file's events and host properties from its header and its records. */
#include "src/perfdata/metadata.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <endian.h>
#include <string.h>

enum {
    INHERIT_BIT = 1,
    EXCLUDE_KERNEL_BIT = 5,
    FREQUENCY_BIT = 10,
    SAMPLE_ID_ALL_BIT = 18,
    PMU_LIMIT = 4096, /* more than any machine has; bounds the lookup time */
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

    event->type = cursor_take_u32(&attr);
    cursor_take_u32(&attr); /* size */
    event->config = cursor_take_u64(&attr);
    event->period = cursor_take_u64(&attr);
    event->sample_type = cursor_take_u64(&attr);
    event->read_format = cursor_take_u64(&attr);

    const uint64_t flags = cursor_take_u64(&attr);
    event->period = attr_flag(flags, FREQUENCY_BIT, attr.swapped) ? 1 : event->period;
    event->inherits = attr_flag(flags, INHERIT_BIT, attr.swapped);
    event->excludes_kernel = attr_flag(flags, EXCLUDE_KERNEL_BIT, attr.swapped);
    event->sample_id_all = attr_flag(flags, SAMPLE_ID_ALL_BIT, attr.swapped);

    /* An older attr ends before some of these, which then read as 0. */
    cursor_take(&attr, 2 * sizeof(uint64_t)); /* wake-up and breakpoint type, config1 */
    event->config2 = cursor_take_u64(&attr);
    event->branch_type = cursor_take_u64(&attr);
    event->user_registers = cursor_take_u64(&attr);
    cursor_take_u64(&attr); /* stack size and clock */
    event->interrupt_registers = cursor_take_u64(&attr);
    while (ids.left >= sizeof(uint64_t))
        *array_push(&metadata->ids) =
            (struct event_id){cursor_take_u64(&ids), metadata->events.count - 1};
}

static int compare_ids(const void *left, const void *right)
{
    return compare_u64(((const struct event_id *)left)->id, ((const struct event_id *)right)->id);
}

struct file_event *metadata_find_event(struct metadata *metadata, uint64_t id)
{
    /* Sorting only after a doubling keeps the time bounded if attrs and lookups alternate. */
    if (metadata->ids.count >= 2 * metadata->sorted_ids) {
        array_sort(&metadata->ids, compare_ids);
        metadata->sorted_ids = metadata->ids.count;
    }

    const struct event_id *found =
        array_search_equal(metadata->ids.items, metadata->sorted_ids, sizeof *found,
                           &(struct event_id){.id = id}, compare_ids);
    return found ? &metadata->events.items[found->event] : NULL;
}

static void replace(char **text, char *replacement)
{
    free(*text);
    *text = replacement;
}

static void read_event_names(struct metadata *metadata, struct cursor body)
{
    const uint32_t count = cursor_take_u32(&body);
    const uint32_t attr_size = cursor_take_u32(&body);

    for (size_t i = 0; i < count && i < metadata->events.count && body.left; i++) {
        cursor_take(&body, attr_size);

        const uint64_t id_count = cursor_take_u32(&body);
        replace(&metadata->events.items[i].name, feature_take_string(&body));
        cursor_take(&body, id_count * sizeof(uint64_t));
    }
}

static void read_pmu_mappings(struct metadata *metadata, struct cursor body)
{
    for (uint32_t count = cursor_take_u32(&body);
         count && body.left && metadata->pmus.count < PMU_LIMIT; count--) {
        struct pmu_mapping *mapping = array_push(&metadata->pmus);

        mapping->type = cursor_take_u32(&body);
        mapping->name = feature_take_string(&body);
    }
}

static void read_build_id(struct metadata *metadata, struct cursor body)
{
    cursor_take_u32(&body); /* pid */

    const struct cursor id = cursor_take(&body, round_up(BUILD_ID_LIMIT, RECORD_ALIGNMENT));
    if (body.left) {
        struct identified_file *file = array_push(&metadata->build_ids);

        file->id = build_id_from_padded(id.bytes);
        file->path = cursor_text(body);
    }
}

/* The section is a sequence of BUILD_ID records, as in the pipe format. */
static void read_build_ids(struct metadata *metadata, struct cursor body)
{
    while (body.left) {
        cursor_take(&body, offsetof(struct perf_event_header, size));
        read_build_id(metadata, cursor_take(&body, cursor_take_u16(&body) -
                                                       sizeof(struct perf_event_header)));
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
        replace(&metadata->arch, feature_take_string(&body));
    else if (feature == FEATURE_HOSTNAME)
        replace(&metadata->hostname, feature_take_string(&body));
    else if (feature == FEATURE_OSRELEASE)
        replace(&metadata->kernel, feature_take_string(&body));
    else if (feature == FEATURE_CPUID)
        replace(&metadata->cpuid, feature_take_string(&body));
    else if (feature == FEATURE_BUILD_ID)
        read_build_ids(metadata, body);
    else if (feature == FEATURE_EVENT_DESC)
        read_event_names(metadata, body);
    else if (feature == FEATURE_PMU_MAPPINGS)
        read_pmu_mappings(metadata, body);
}

static void read_event_update(struct metadata *metadata, struct cursor body)
{
    const uint64_t update_type = cursor_take_u64(&body);
    struct file_event *event = metadata_find_event(metadata, cursor_take_u64(&body));

    if (event && update_type == EVENT_UPDATE_NAME)
        replace(&event->name, cursor_text(body));
    else
        annotations_add(&metadata->annotations, update_type, body);
}

void metadata_add_record(struct metadata *metadata, uint32_t type, struct cursor body)
{
    struct cursor attr, ids;

    if (type == RECORD_ATTR && attr_record_parse(body, &attr, &ids)) {
        metadata_add_event(metadata, attr, ids);
    } else if (type == RECORD_EVENT_UPDATE) {
        read_event_update(metadata, body);
    } else if (type == RECORD_BUILD_ID) {
        read_build_id(metadata, body);
    } else if (type == RECORD_FEATURE) {
        const uint64_t feature = cursor_take_u64(&body);

        metadata_add_feature(metadata, feature, body);
    }
}

struct sample_id metadata_sample_id(struct metadata *metadata, struct cursor body)
{
    const struct file_event *event = metadata->events.items;

    /* Events may differ in their sample_id fields only if each sample_id ends in the event's id. */
    if (event && (event->sample_type & PERF_SAMPLE_IDENTIFIER)) {
        const struct file_event *identified =
            metadata_find_event(metadata, sample_id_parse(body, PERF_SAMPLE_IDENTIFIER).id);

        event = identified ? identified : event;
    }
    return sample_id_parse(body, event && event->sample_id_all ? event->sample_type : 0);
}

bool metadata_is_filtered(const struct metadata *metadata, const struct file_event *event)
{
    /* A file without annotations marks a filtered event in the event's name. */
    return metadata->annotations.filter || endswith(event->name ?: "", " [filtered]");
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
    annotations_free(&metadata->annotations);
    free(metadata->build_ids.items);
    free(metadata->cpuid);
    free(metadata->events.items);
    free(metadata->ids.items);
    free(metadata->pmus.items);
    free(metadata->arch);
    free(metadata->hostname);
    free(metadata->kernel);
}
