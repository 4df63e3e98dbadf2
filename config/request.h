/* What the user asked for, in a profile and on the command line, independent of any machine. */
#pragma once

#include "config/options.h"

#define MODIFIER_HELP                                                                          \
    "Modifiers are u (user), k (kernel), h (hypervisor), p (more precise), P (most precise), " \
    "G (guest) and H (host)"

struct modifiers {
    enum scope scope;
    bool hypervisor;
    bool guest;
    bool host;
    unsigned precise;
    bool most_precise;
};

enum event_form {
    EVENT_BY_PMU,  /* pmu/terms/ or [pmu]; with -e the name may also prove to be an event's */
    EVENT_BY_NAME, /* cycles:u or [event cycles:u] */
};

struct event_request {
    enum event_form form;
    char *name;
    char *spelling; /* the whole event, as the user wrote it */
    setting_list terms;
    struct modifiers modifiers;
    struct source_location location;
    bool from_flag;
    size_t group; /* from 1, an index into request.groups; 0 outside a group of sampled events */
};

typedef ARRAY_OF(struct event_request) event_request_list;

/* A zeroed request is empty. */
struct request {
    char *profile;       /* may be NULL */
    const char *command; /* the name of the command to trace; borrowed, and may be NULL */
    struct record_options options;
    setting_list option_settings; /* the options as text, for --emit-profile */
    event_request_list traces;    /* alternatives, of which one family is used */
    event_request_list samples;
    event_request_list fallbacks; /* alternatives, of which one is sampled if there is no trace */
    string_list groups;           /* each group of sampled events, as the user wrote it */
};

/* Takes over what `event` owns. A trace event from a flag joins the profile's section for it. */
void request_add_event(struct request *request, struct event_request *event,
                       struct problems *problems);

/* Records an option as text, and removes the options that it overrides. */
void request_note_option(struct request *request, const char *key, const char *value);

void event_request_free(struct event_request *event);
void request_free(struct request *request);
