/* What a recording's records say beside the trace: their counts, times, losses and memory maps. */
#pragma once

#include "src/trace/maps.h"
#include "src/trace/switches.h"
#include "src/trace/text_pokes.h"
#include "src/trace/threads.h"

/* A zeroed struct is empty. */
struct sideband {
    uint64_t record_counts[RECORD_TYPE_LIMIT];
    uint64_t unknown_records;
    uint64_t lost_records; /* the sum over the LOST records */
    uint64_t lost_samples; /* the sum over the LOST_SAMPLES records */
    uint64_t first_time;   /* the earliest time of any record; 0 if no record has a time */
    uint64_t latest_time;  /* the time of the last record that has a time */
    word_list loss_times;  /* of the reported losses that have no position in a stream */

    /* These are empty unless reading_options.with_sideband is set. */
    struct maps maps;
    struct threads threads;
    struct switches switches;
    struct text_pokes text_pokes;
};

void sideband_add_time(struct sideband *sideband, uint64_t time);

/* `time` is 0 if it is not known. */
void sideband_add_loss(struct sideband *sideband, uint64_t time);

/* Passes one of the kernel's records to the maps, threads, switches and text pokes. */
void sideband_add_record(struct sideband *sideband, const struct record *record,
                         const struct sample_id *sample_id);

/* Call this after the last record, and before any of those four is searched. */
void sideband_finish(struct sideband *sideband, const struct metadata *metadata);
void sideband_free(struct sideband *sideband);
