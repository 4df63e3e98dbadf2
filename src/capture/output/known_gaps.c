/* Merges repeated gaps, so that their number stays bounded however long the recording lasts. */
#include "src/capture/output/known_gaps.h"

#include "pmu/base/text.h"

#include <sys/param.h>

/* Beyond this many gaps, a gap is counted with the first gap of its kind. */
enum { DISTINCT_LIMIT = 1024 };

static void store_gap(const struct known_gap *gap, struct gap_store store)
{
    struct buffer record = {0};

    if (!store.writer)
        return;
    annotation_put_gap(&record, store.event_id, gap);
    writer_append(store.writer, span_of(&record));
    buffer_free(&record);
}

static struct known_gap *find_earlier(const known_gap_list *list, const struct known_gap *gap)
{
    struct known_gap *same = known_gap_find(list, gap);

    if (same || list->count < DISTINCT_LIMIT)
        return same;
    array_each (earlier, list) {
        if (streq(earlier->kind, gap->kind))
            return earlier;
    }
    return NULL;
}

void known_gaps_add(struct known_gaps *gaps, const struct known_gap *gap, struct gap_store store)
{
    pthread_mutex_lock(&gaps->lock);

    struct known_gap *known = find_earlier(&gaps->list, gap);
    if (known) {
        known->count += gap->count;
        known->tid = known->tid == gap->tid ? gap->tid : -1;
        known->from = MIN(known->from, gap->from);
        known->to = known->to && gap->to ? MAX(known->to, gap->to) : 0;
    } else {
        known = array_push(&gaps->list);
        *known = *gap;
        known->kind = xstrdup(gap->kind);
        known->text = xstrdup(gap->text);
        known->remedy = xstrdup(gap->remedy ?: "");
        store_gap(known, store);
    }
    pthread_mutex_unlock(&gaps->lock);
}

void known_gaps_store(const struct known_gaps *gaps, struct gap_store store)
{
    array_each (gap, &gaps->list)
        store_gap(gap, store);
}

void known_gaps_warn(const struct known_gaps *gaps, struct problems *problems)
{
    array_each (gap, &gaps->list)
        problem_warning(problems, NO_LOCATION, NULL, "%s%s%s", gap->text, *gap->remedy ? ". " : "",
                        gap->remedy);
}

static void free_strings(const struct known_gap *gap)
{
    free((char *)gap->kind);
    free((char *)gap->text);
    free((char *)gap->remedy);
}

void known_gaps_forget_ended(struct known_gaps *gaps)
{
    size_t kept = 0;

    array_each (gap, &gaps->list) {
        if (gap->to)
            free_strings(gap);
        else
            gaps->list.items[kept++] = *gap;
    }
    gaps->list.count = kept;
}

void known_gaps_free(struct known_gaps *gaps)
{
    array_each (gap, &gaps->list)
        free_strings(gap);
    free(gaps->list.items);
}
