/* Finds the threads that were traced, and groups them by their last name. */
#include "src/report/summary/thread_names.h"

#include "pmu/base/text.h"

#include <inttypes.h>

struct name_group {
    struct thread_name {
        char text[THREAD_NAME_SIZE];
    } key;
    word_list tids;
    uint64_t weight; /* bytes of trace, turns on a CPU, or threads */
};

typedef HASHMAP_OF(struct name_group) name_table;

struct thread_weight {
    int32_t key; /* the tid */
    uint64_t weight;
};

typedef HASHMAP_OF(struct thread_weight) weight_table;

static const char *name_of(const struct recording *recording, int32_t tid, uint64_t time)
{
    const struct thread_state *state =
        threads_find(&recording->sideband.threads, tid, time ?: UINT64_MAX);

    return state ? state->name : "";
}

char *thread_label(const struct recording *recording, int32_t tid, uint64_t time)
{
    const char *name = name_of(recording, tid, time);

    return tid < 0 ? xstrdup("an unknown thread")
           : *name ? xasprintf("thread %" PRId32 " (%s)", tid, name)
                   : xasprintf("thread %" PRId32, tid);
}

/* A recording of all tasks names every thread, but only some threads ran. */
static weight_table weigh_threads(const struct recording *recording)
{
    weight_table threads = {0};

    array_each (chunk, &recording->index.chunks) {
        if (chunk->key.tid >= 0)
            hashmap_get(&threads, &chunk->key.tid)->weight += chunk->size;
    }

    const bool has_own_buffers = threads.count;
    array_each (cpu, &recording->sideband.switches.cpus) {
        array_each (interval, &cpu->intervals) {
            if (!has_own_buffers && interval->tid > 0)
                hashmap_get(&threads, &interval->tid)->weight++;
        }
    }

    const bool has_any = threads.count;
    array_each (state, &recording->sideband.threads.states) {
        if (!has_any)
            hashmap_get(&threads, &state->tid)->weight = 1;
    }
    return threads;
}

static int heaviest_first(const void *left_group, const void *right_group)
{
    const struct name_group *left = left_group, *right = right_group;

    return compare_u64(right->weight, left->weight) ?: strcmp(left->key.text, right->key.text);
}

static name_table group_threads(const struct recording *recording)
{
    weight_table threads = weigh_threads(recording);
    name_table groups = {0};

    array_each (thread, &threads) {
        const char *text = name_of(recording, thread->key, 0);
        struct thread_name name = {""};

        memcpy(name.text, text, strlen(text) + 1);

        struct name_group *group = hashmap_get(&groups, &name);
        *array_push(&group->tids) = (uint64_t)thread->key;
        group->weight += thread->weight;
    }
    hashmap_free(&threads);
    array_sort(&groups, heaviest_first);
    return groups;
}

static void free_groups(name_table *groups)
{
    array_each (group, groups)
        free(group->tids.items);
    hashmap_free(groups);
}

void thread_names_text(const struct recording *recording, struct outbuf *out)
{
    enum { TIDS_SHOWN = 4, LINE_ROOM = 56 };
    name_table groups = group_threads(recording);
    AUTO_FREE char *text = NULL;
    size_t shown = 0;

    for (; shown < groups.count && strlen(text ?: "") < LINE_ROOM; shown++) {
        const struct name_group *group = &groups.items[shown];
        AUTO_FREE char *tids = NULL;

        for (size_t i = 0; group->tids.count <= TIDS_SHOWN && i < group->tids.count; i++)
            text_join(&tids, " ", "%" PRIu64, group->tids.items[i]);
        if (!tids)
            text_append(&tids, "%zu threads", group->tids.count);
        text_join(&text, ", ", "%s (%s)", *group->key.text ? group->key.text : "unnamed", tids);
    }
    if (shown < groups.count)
        text_append(&text, ", and %zu more name%s", groups.count - shown,
                    text_plural(groups.count - shown));
    if (text)
        outbuf_line(out, "Threads: %s", text);
    free_groups(&groups);
}

void thread_names_json(const struct recording *recording, struct json *json)
{
    name_table groups = group_threads(recording);

    json_open_array(json, "thread_names");
    array_each (group, &groups) {
        json_open_object(json, NULL);
        json_string(json, "name", *group->key.text ? group->key.text : NULL);
        json_open_array(json, "tids");
        array_each (tid, &group->tids)
            json_number(json, NULL, *tid);
        json_close_array(json);
        json_close_object(json);
    }
    json_close_array(json);
    free_groups(&groups);
}
