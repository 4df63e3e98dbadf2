/* What a file says about its recording, apart from what comes out of the rings. */
#pragma once

#include "src/capture/events.h"

struct description {
    written_event_list events;
    struct feature_sections sections; /* all that are known before the command runs */
    struct buffer first_records;
};

/* `argv` is auxcap's own command line. */
void describe_recording(struct description *description, const struct event_set *events,
                        char *const argv[], struct problems *problems);
void description_free(struct description *description);
