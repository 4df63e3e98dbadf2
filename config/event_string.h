/* Events in perf's spelling: "intel_pt/cyc,psb_period=2/u", "cycles:up", "cpu-clock/freq=99/". */
#pragma once

#include "config/request.h"

/* Adds each event of the comma-separated list that followed -e. */
void request_add_event_string(struct request *request, const char *text, struct problems *problems);

/* Reads one event. On success the caller owns `event`. */
bool event_string_parse(const char *text, struct source_location location,
                        struct event_request *event, struct problems *problems);

/* Whether the text has the form "{EVENT,...}", with or without modifiers after it. */
bool event_string_is_group(const char *text);

/* Adds the members of a group for which event_string_is_group() holds. */
void request_add_group(struct request *request, const char *text, struct source_location location,
                       struct problems *problems);

/* Reports the first letter of `text` that auxcap does not take as a modifier. Returns false. */
bool event_string_refuse_modifiers(const char *text, const struct event_request *event,
                                   struct problems *problems);
