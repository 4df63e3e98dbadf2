#include "src/report/summary/tables.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <inttypes.h>
#include <sys/param.h>

const unsigned content_percents[PERCENTILE_COUNT] = {50, 90, 99, 100};

static struct location *add_location(struct content *content, int32_t pid, uint64_t address)
{
    struct location *location = xcalloc(1, sizeof *location);

    *location = (struct location){.pid = pid, .address = address};
    return *array_push(&content->locations) = location;
}

static void cut_entries(entry_list *entries, size_t count)
{
    while (entries->count > count)
        free(entries->items[--entries->count].label);
}

static void free_entries(entry_list *entries)
{
    cut_entries(entries, 0);
    free(entries->items);
}

static int compare_keys(const void *left, const void *right)
{
    return compare_u64(((const struct rank *)left)->key, ((const struct rank *)right)->key);
}

static struct entry *add_bucket(struct table *table, uint64_t start)
{
    struct entry *bucket = array_push(&table->entries);

    bucket->label = start > 1 ? xasprintf("%" PRIu64 "-%" PRIu64, start, 2 * start - 1)
                              : xasprintf("%" PRIu64, start);
    return bucket;
}

/* A bucket for each power of two, from the first that is in use to the last. */
static void fill_histogram(struct table *table, const rank_list *by_cycles)
{
    struct entry *bucket = NULL;
    uint64_t seen = 0, start = 0;
    size_t reached = 0;

    array_each (rank, by_cycles) {
        const uint64_t own_start = round_up_to_power_of_two(rank->key + 1) / 2;

        while (!bucket || start < own_start) {
            start = bucket ? MAX(2 * start, 1) : own_start;
            bucket = add_bucket(table, start);
        }
        bucket->count += rank->count;
        seen += rank->count;
        while (reached < PERCENTILE_COUNT &&
               100 * seen >= content_percents[reached] * table->ranking->total_count)
            table->percentiles[reached++] = rank->key;
    }
}

static void add_entry(struct content *content, struct table *table, const struct rank *rank,
                      const struct trace_facts *facts)
{
    struct entry *entry = array_push(&table->entries);
    char label[LABEL_LIMIT];

    *entry = (struct entry){.count = rank->count, .weight = rank->weight};
    if (table->topic->write_label) {
        *table->topic->write_label(label, rank->key, facts) = '\0';
        entry->label = xstrdup(label);
    } else if (table->topic->style == TOPIC_CODE) {
        entry->location = add_location(content, (int32_t)rank->tag, rank->key);
    } else {
        entry->label = xasprintf("0x%" PRIx64, rank->key);
    }
}

static void add_table(struct content *content, const struct topic *topic,
                      const struct ranking *ranking, const struct trace_facts *facts)
{
    struct table *table = array_push(&content->tables);
    const bool by_key = topic->style == TOPIC_LATENCY || topic->style == TOPIC_RATES;
    rank_list ranks = ranking_top(ranking, by_key ? RANKING_LIMIT : ENTRY_LIMIT);

    *table = (struct table){.topic = topic, .ranking = ranking};
    if (by_key)
        array_sort(&ranks, compare_keys);
    if (topic->style == TOPIC_LATENCY) {
        fill_histogram(table, &ranks);
    } else {
        array_each (rank, &ranks)
            add_entry(content, table, rank, facts);
    }
    free(ranks.items);
}

static void add_last_targets(struct content *content, const struct tally_row *row,
                             const char *const *kind_names)
{
    entry_list *entries = array_push(&content->last_targets);

    for (size_t i = 0; i < last_target_count(&row->last); i++) {
        const struct target target = last_target_at(&row->last, i);

        *array_push(entries) =
            (struct entry){.label = xstrdup(kind_names[target.kind]),
                           .location = add_location(content, row->last_pid, target.address)};
    }
}

/* An entry for each address, until their names are known. */
static void add_samples(struct content *content, const struct recording *recording)
{
    array_each (count, &recording->sample_counts)
        array_push(&content->samples)->count = *count;
    if (!content->samples.items)
        return;

    rank_list ranks = ranking_top(&recording->sample_places, RANKING_LIMIT);
    array_each (rank, &ranks) {
        *array_push(&content->samples.items[rank->tag >> 32].functions) = (struct entry){
            .count = rank->count, .location = add_location(content, (int32_t)rank->tag, rank->key)};
    }
    free(ranks.items);
}

/* The addresses of a file that have no symbol count as one function. */
static int compare_functions(const struct entry *left_entry, const struct entry *right_entry)
{
    const struct location *left = left_entry->location;
    const struct location *right = right_entry->location;
    const int order = strcmp(text_or(left->symbol, ""), text_or(right->symbol, ""));

    return order ? order
                 : strcmp(left->binary ? left->binary->path : "",
                          right->binary ? right->binary->path : "");
}

static int by_function(const void *left_entry, const void *right_entry)
{
    const struct entry *left = left_entry;
    const struct entry *right = right_entry;
    int order = compare_functions(left, right);

    order = order ? order : compare_u64(right->count, left->count);
    return order ? order : compare_u64(left->location->address, right->location->address);
}

static int commonest_first(const void *left, const void *right)
{
    const int order =
        compare_u64(((const struct entry *)right)->count, ((const struct entry *)left)->count);

    return order ? order : compare_functions(left, right);
}

static void merge_functions(entry_list *entries)
{
    size_t kept = 0;

    array_sort(entries, by_function);
    array_each (entry, entries) {
        if (kept && compare_functions(&entries->items[kept - 1], entry) == 0)
            entries->items[kept - 1].count += entry->count;
        else
            entries->items[kept++] = *entry;
    }
    entries->count = kept;
    array_sort(entries, commonest_first);
    cut_entries(entries, ENTRY_LIMIT);
}

struct content content_gather(const struct recording *recording, const struct tally *tally)
{
    const struct topic *topics = tally->decoded ? recording->decoder->topics : NULL;
    struct content content = {0};

    for (size_t i = 0; topics && topics[i].key; i++)
        add_table(&content, &topics[i], &tally->topics[i], &recording->facts);
    array_each (row, &tally->rows)
        add_last_targets(&content, row, recording_kind_names(recording));
    add_samples(&content, recording);
    name_locations(recording, &content.locations);
    array_each (samples, &content.samples)
        merge_functions(&samples->functions);
    return content;
}

void content_free(struct content *content)
{
    array_each (table, &content->tables)
        free_entries(&table->entries);
    array_each (entries, &content->last_targets)
        free_entries(entries);
    array_each (samples, &content->samples)
        free_entries(&samples->functions);
    array_each (location, &content->locations) {
        free((*location)->symbol);
        free(*location);
    }
    free(content->tables.items);
    free(content->last_targets.items);
    free(content->samples.items);
    free(content->locations.items);
}
