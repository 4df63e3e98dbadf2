/* Moves what the rings hold into the file, and keeps the trace running. */
#pragma once

#include "src/capture/build_ids.h"
#include "src/capture/events.h"

struct drain {
    struct event_set *events;
    struct writer *writer;
    struct mapped_files *files; /* gets each file that is mapped as code */
    uint64_t last_reference;
    hardware_id_list hardware_ids; /* the first that each CPU announced; the caller frees them */
    bool ended_full;               /* a trace that cannot be restarted has filled its ring */
};

/* One pass over all rings. False once the file cannot be written. */
bool drain_all(struct drain *drain);

/* The last pass, once the events are disabled. */
void drain_finally(struct drain *drain);
