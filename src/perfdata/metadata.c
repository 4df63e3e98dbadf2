#include "src/perfdata/metadata.h"

#include "pmu/base/number.h"

#include <endian.h>

enum { SAMPLE_ID_ALL_BIT = 18 };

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
    take_u64(&attr); /* read_format */
    event->has_trailers = attr_flag(take_u64(&attr), SAMPLE_ID_ALL_BIT, attr.swapped);
    while (ids.left >= sizeof(uint64_t))
        *array_push(&metadata->ids) = (struct event_id){take_u64(&ids), metadata->events.count - 1};
}

static int compare_ids(const void *left, const void *right)
{
    return compare_u64(((const struct event_id *)left)->id, ((const struct event_id *)right)->id);
}

static struct file_event *find_event(struct metadata *metadata, uint64_t id)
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
    for (uint32_t count = take_u32(&body); count && body.left; count--) {
        struct pmu_mapping *mapping = array_push(&metadata->pmus);

        mapping->type = take_u32(&body);
        mapping->name = take_string(&body);
    }
}

bool metadata_wants(uint64_t feature)
{
    return feature == FEATURE_ARCH || feature == FEATURE_HOSTNAME || feature == FEATURE_OSRELEASE ||
           feature == FEATURE_EVENT_DESC || feature == FEATURE_PMU_MAPPINGS;
}

void metadata_add_feature(struct metadata *metadata, uint64_t feature, struct cursor body)
{
    if (feature == FEATURE_ARCH)
        replace(&metadata->arch, take_string(&body));
    else if (feature == FEATURE_HOSTNAME)
        replace(&metadata->hostname, take_string(&body));
    else if (feature == FEATURE_OSRELEASE)
        replace(&metadata->kernel, take_string(&body));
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
    struct file_event *event = find_event(metadata, take_u64(&body));

    if (event && what == EVENT_UPDATE_NAME)
        replace(&event->name, cursor_text(body));
}

void metadata_add_record(struct metadata *metadata, uint32_t type, struct cursor body)
{
    if (type == RECORD_ATTR) {
        read_attr_record(metadata, body);
    } else if (type == RECORD_EVENT_UPDATE) {
        read_event_update(metadata, body);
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
            find_event(metadata, trailer_of(body, PERF_SAMPLE_IDENTIFIER).id);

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
    free(metadata->events.items);
    free(metadata->ids.items);
    free(metadata->pmus.items);
    free(metadata->arch);
    free(metadata->hostname);
    free(metadata->kernel);
}
