/* What the user asked for, in a profile and on the command line, before any machine has a say. */
#pragma once

#include "config/options.h"

#define MODIFIER_HELP \
    "Modifiers are u (user), k (kernel), h (hypervisor), p (precise), G (guest) and H (host)"

struct modifiers {
    enum scope scope;
    bool hypervisor;
    bool guest;
    bool host;
    unsigned precise;
};

enum event_form {
    EVENT_BY_PMU,  /* pmu/terms/ or [pmu]; with -e the name may also prove to be an event's */
    EVENT_BY_NAME, /* cycles:u or [event cycles:u] */
};

struct event_request {
    enum event_form form;
    char *name;
    char *spelling; /* all of it, as the user wrote it */
    setting_list terms;
    struct modifiers modifiers;
    struct place place;
    bool from_flag;
};

typedef ARRAY_OF(struct event_request) event_request_list;

/* A zeroed request is empty.  */
struct request {
    char *profile;       /* may be NULL */
    const char *command; /* the name of the one to run, borrowed; may be NULL */
    struct record_options options;
    setting_list option_settings; /* the same as text, to write a profile from */
    event_request_list traces;    /* alternatives, of which one family is used */
    event_request_list samples;
};

/* Takes over what `event` owns. A trace event from a flag joins the profile's section for it. */
void request_add_event(struct request *request, struct event_request *event,
                       struct problems *problems);

/* Keeps an option as text, in place of those that it overrides. */
void request_note_option(struct request *request, const char *key, const char *value);

void event_request_free(struct event_request *event);
void request_free(struct request *request);
