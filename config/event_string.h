/* Events in perf's spelling: "intel_pt/cyc,psb_period=2/u", "cycles:up", "cpu-clock/freq=99/". */
#pragma once

#include "config/request.h"

/* Adds each event of the comma-separated list that followed -e. */
void request_add_event_string(struct request *request, const char *text, struct problems *problems);

/* Reads one event. On success the caller owns `event`. */
bool parse_event(const char *text, struct place place, struct event_request *event,
                 struct problems *problems);
