/* Builds a profile for each sampled event, from its addresses and call chains, and shows them. */
#pragma once

#include "src/report/flow/report.h"
#include "src/report/samples/scope.h"

/*
 * In its profile, a cost's `instructions` are samples, and its `time` is the sum of their periods.
 */
struct event_profile {
    const struct file_event *event;
    char *name;
    struct profile profile; /* sorted */
    bool has_call_chains;
};

/* In the order of the file, and only the events that have samples in the scope. */
typedef ARRAY_OF(struct event_profile) event_profile_list;

/* The name that --event takes. The caller frees the result. */
char *sampled_event_name(const struct metadata *metadata, const struct file_event *event);

/* `only` may be NULL for all events. */
event_profile_list event_profiles_build(struct sample_scope *scope, const struct file_event *only,
                                        bool with_tree);
void event_profiles_free(event_profile_list *profiles);

/* `rows` is as in struct report. The second function adds to the open object. */
void event_profiles_text(const event_profile_list *profiles, uint64_t rows, struct outbuf *out);
void event_profiles_json(const event_profile_list *profiles, struct json *json);
