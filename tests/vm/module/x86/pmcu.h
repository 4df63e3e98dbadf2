/* What the invented hisi_pmcu driver and its model share. */
#pragma once

#include "fake_trace.h"

/* The limit is lower than the proposed driver's, so that a test can pass it. */
enum { PMCU_EVENT_LIMIT = 20 };

/* The events that were written to user_events. */
extern u32 pmcu_events[PMCU_EVENT_LIMIT];
extern unsigned int pmcu_event_count;

/* Puts the next few bytes in the stream's unit, if there are any yet. */
void pmcu_produce(struct stream *stream);
