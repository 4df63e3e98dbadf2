/* Writes and parses auxcap's own records. */
#include "src/perfdata/annotations.h"

#include "pmu/base/cpuset.h"
#include "pmu/base/text.h"
#include "src/perfdata/records.h"

/* The high bytes of the type spell "auxcap". */
#define ANNOTATION_TYPE(number) (UINT64_C(0x6175786361700000) | (number))
#define TYPE_FILTER ANNOTATION_TYPE(1)
#define TYPE_END ANNOTATION_TYPE(2)
#define TYPE_GAP ANNOTATION_TYPE(3)
#define TYPE_TRIGGER ANNOTATION_TYPE(4)
#define TYPE_WATCHED ANNOTATION_TYPE(5)
#define TYPE_MIDR ANNOTATION_TYPE(6)

enum { TEXT_LIMIT = 8192, GAP_LIMIT = 4096, WATCHED_LIMIT = 256 };

static size_t begin(struct buffer *records, uint64_t type, uint64_t event_id)
{
    const size_t start = record_begin(records, RECORD_EVENT_UPDATE, 0);

    buffer_put_u64(records, type);
    buffer_put_u64(records, event_id);
    return start;
}

static void put_text(struct buffer *records, const char *text)
{
    AUTO_FREE char *bounded = xstrndup(text ?: "", TEXT_LIMIT);

    feature_put_string(records, bounded);
}

void annotation_put_filter(struct buffer *records, uint64_t event_id, const char *filter)
{
    const size_t start = begin(records, TYPE_FILTER, event_id);

    put_text(records, filter);
    record_end(records, start);
}

void annotation_put_end(struct buffer *records, uint64_t event_id, const struct recording_end *end)
{
    const size_t start = begin(records, TYPE_END, event_id);
    const int32_t fields[] = {(int32_t)end->reason,
                              end->status,
                              end->signal,
                              end->tid,
                              end->error,
                              (int32_t)end->limit,
                              (int32_t)end->left_running,
                              end->has_pauses | end->may_be_paused << 1};

    buffer_put(records, fields, sizeof fields);
    record_end(records, start);
}

void annotation_put_gap(struct buffer *records, uint64_t event_id, const struct known_gap *gap)
{
    const size_t start = begin(records, TYPE_GAP, event_id);

    buffer_put_u64(records, gap->count);
    buffer_put_u32(records, (uint32_t)gap->cpu);
    buffer_put_u32(records, (uint32_t)gap->tid);
    buffer_put_u64(records, gap->from);
    buffer_put_u64(records, gap->to);
    put_text(records, gap->kind);
    put_text(records, gap->text);
    put_text(records, gap->remedy);
    record_end(records, start);
}

void annotation_put_trigger(struct buffer *records, uint64_t event_id,
                            const struct stored_trigger *trigger)
{
    const size_t start = begin(records, TYPE_TRIGGER, event_id);

    buffer_put_u64(records, trigger->time);
    buffer_put_u64(records, trigger->duration);
    buffer_put_u32(records, trigger->cause);
    buffer_put_u32(records, trigger->snapshot);
    buffer_put_u32(records, (uint32_t)trigger->tid);
    put_text(records, trigger->function);
    record_end(records, start);
}

void annotation_put_watched(struct buffer *records, uint64_t event_id,
                            const struct watched_function *watched)
{
    const size_t start = begin(records, TYPE_WATCHED, event_id);

    buffer_put_u64(records, watched->threshold);
    buffer_put_u64(records, watched->calls);
    buffer_put_u64(records, watched->fired);
    buffer_put_u64(records, watched->slowest);
    buffer_put_u64(records, watched->unreturned);
    buffer_put_u64(records, watched->longest_unreturned);
    buffer_put_u32(records, watched->missed_calls);
    put_text(records, watched->function);
    record_end(records, start);
}

struct known_gap *known_gap_find(const known_gap_list *gaps, const struct known_gap *gap)
{
    array_each (known, gaps) {
        if (known->cpu == gap->cpu && streq(known->kind, gap->kind) &&
            streq(known->text, gap->text))
            return known;
    }
    return NULL;
}

static const char *take_text(struct annotations *annotations, struct cursor *body)
{
    return *array_push(&annotations->strings) = feature_take_string(body);
}

static void take_end(struct recording_end *end, struct cursor body)
{
    const uint32_t reason = cursor_take_u32(&body);

    end->reason = reason <= END_KILLED ? (enum end_reason)reason : END_NOT_STORED;
    end->status = (int32_t)cursor_take_u32(&body);
    end->signal = (int32_t)cursor_take_u32(&body);
    end->tid = (int32_t)cursor_take_u32(&body);
    end->error = (int32_t)cursor_take_u32(&body);

    const uint32_t limit = cursor_take_u32(&body);
    end->limit = limit <= LIMIT_SNAPSHOTS ? (enum end_limit)limit : LIMIT_NONE;
    end->left_running = cursor_take_u32(&body);

    const uint32_t pauses = cursor_take_u32(&body);
    end->has_pauses = pauses & 1;
    end->may_be_paused = pauses & 2;
}

static void take_gap(struct annotations *annotations, struct cursor body)
{
    struct known_gap gap;

    gap.count = cursor_take_u64(&body);
    gap.cpu = (int32_t)cursor_take_u32(&body);
    gap.tid = (int32_t)cursor_take_u32(&body);
    gap.from = cursor_take_u64(&body);
    gap.to = cursor_take_u64(&body);
    gap.kind = take_text(annotations, &body);
    gap.text = take_text(annotations, &body);
    gap.remedy = take_text(annotations, &body);
    *(known_gap_find(&annotations->gaps, &gap) ?: array_push(&annotations->gaps)) = gap;
    annotations->gap_records++;
}

static void take_trigger(struct annotations *annotations, struct cursor body)
{
    struct stored_trigger *trigger = array_push(&annotations->triggers);

    trigger->time = cursor_take_u64(&body);
    trigger->duration = cursor_take_u64(&body);

    const uint32_t cause = cursor_take_u32(&body);
    trigger->cause = cause <= CAUSE_END ? (enum trigger_cause)cause : CAUSE_UNKNOWN;
    trigger->snapshot = cursor_take_u32(&body);
    trigger->tid = (int32_t)cursor_take_u32(&body);
    trigger->function = take_text(annotations, &body);
}

static void take_watched(struct annotations *annotations, struct cursor body)
{
    struct watched_function *watched = array_push(&annotations->watched);

    watched->threshold = cursor_take_u64(&body);
    watched->calls = cursor_take_u64(&body);
    watched->fired = cursor_take_u64(&body);
    watched->slowest = cursor_take_u64(&body);
    watched->unreturned = cursor_take_u64(&body);
    watched->longest_unreturned = cursor_take_u64(&body);
    watched->missed_calls = cursor_take_u32(&body) != 0;
    watched->function = take_text(annotations, &body);
}

void annotation_put_midr(struct buffer *records, uint64_t event_id, int cpu, uint64_t midr)
{
    const size_t start = begin(records, TYPE_MIDR, event_id);

    buffer_put_u64(records, midr);
    buffer_put_u32(records, (uint32_t)cpu);
    record_end(records, start);
}

static void take_midr(word_list *midrs, struct cursor body)
{
    const uint64_t midr = cursor_take_u64(&body);
    const uint32_t cpu = cursor_take_u32(&body);

    if (!body.overrun && cpu < CPU_LIMIT)
        *array_at(midrs, cpu) = midr;
}

void annotations_add(struct annotations *annotations, uint64_t type, struct cursor body)
{
    if (type == TYPE_FILTER && !annotations->filter)
        annotations->filter = feature_take_string(&body);
    else if (type == TYPE_END)
        take_end(&annotations->end, body);
    else if (type == TYPE_GAP && annotations->gap_records < GAP_LIMIT)
        take_gap(annotations, body);
    else if (type == TYPE_TRIGGER)
        take_trigger(annotations, body);
    else if (type == TYPE_WATCHED && annotations->watched.count < WATCHED_LIMIT)
        take_watched(annotations, body);
    else if (type == TYPE_MIDR)
        take_midr(&annotations->midrs, body);
}

void annotations_free(struct annotations *annotations)
{
    array_each (string, &annotations->strings)
        free(*string);
    free(annotations->strings.items);
    free(annotations->midrs.items);
    free(annotations->watched.items);
    free(annotations->triggers.items);
    free(annotations->gaps.items);
    free(annotations->filter);
}
