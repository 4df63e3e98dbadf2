/* Moves what a channel's rings hold into the file, and keeps its trace running. */
#pragma once

#include "src/capture/output/data_file.h"

/* What the channels share. Each function below needs its channel's lock. */
struct drain {
    struct event_set *events;
    struct data_file *file;
    bool enabled; /* it changes only while all channels are locked */

    pthread_mutex_t lock; /* guards the rest */
    uint64_t last_reference;
    hardware_id_list hardware_ids; /* the first that each CPU announced */
    uint64_t gaps;
    uint64_t lost_records;
    bool ended_full; /* a trace that cannot be restarted has filled its ring */
};

void drain_channel(struct drain *drain, struct channel *channel);

/* These two are for a trace that is disabled. */
void drain_channel_finally(struct drain *drain, struct channel *channel);
void drain_snapshot(struct drain *drain, struct channel *channel);

/* Repeats for a new file what the kernel says only once: the trace IDs, and which thread runs. */
void drain_introduce(struct drain *drain, struct channel *channel);
