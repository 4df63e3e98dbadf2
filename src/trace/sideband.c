/* Tracks the times and the losses that a recording's records report. */
#include "src/trace/sideband.h"

#include <sys/param.h>

enum { LOSS_TIME_LIMIT = 65536 };

void sideband_add_time(struct sideband *sideband, uint64_t time)
{
    /* Synthesized records have no time. */
    if (!time || time == UINT64_MAX)
        return;
    sideband->first_time = sideband->first_time ? MIN(sideband->first_time, time) : time;
    sideband->latest_time = time;
}

void sideband_add_loss(struct sideband *sideband, uint64_t time)
{
    if (time && sideband->loss_times.count < LOSS_TIME_LIMIT)
        *array_push(&sideband->loss_times) = time;
}

void sideband_add_record(struct sideband *sideband, const struct record *record,
                         const struct sample_id *sample_id)
{
    struct sample_id timed = *sample_id;

    if (timed.time == UINT64_MAX)
        timed.time = 0;
    maps_add_record(&sideband->maps, record, timed.time);
    threads_add_record(&sideband->threads, record, timed.time);
    switches_add_record(&sideband->switches, record, &timed);
    text_pokes_add_record(&sideband->text_pokes, record, timed.time);
}

void sideband_finish(struct sideband *sideband, const struct metadata *metadata)
{
    maps_finish(&sideband->maps, metadata);
    threads_finish(&sideband->threads);
    switches_finish(&sideband->switches, sideband->threads.tid_count == 1);
    text_pokes_finish(&sideband->text_pokes);
}

void sideband_free(struct sideband *sideband)
{
    maps_free(&sideband->maps);
    threads_free(&sideband->threads);
    switches_free(&sideband->switches);
    text_pokes_free(&sideband->text_pokes);
    free(sideband->loss_times.items);
}
