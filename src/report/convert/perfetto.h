/*
 * Encodes Perfetto's protobuf trace format. Each thread is a packet sequence of its own, with a
 * default track, an incremental clock and interned names, so that a slice takes about 23 bytes.
 */
#pragma once

#include "src/util/outbuf.h"

struct perfetto_thread {
    struct outbuf *out;
    uint32_t sequence; /* unique, and not 0 */
    uint64_t time;     /* of the last event on the thread's track */
    bool has_side_track;
};

/* What the details panel shows of an event. A list of them ends with a NULL key. */
struct perfetto_argument {
    const char *key;
    const char *text; /* an argument without a text is left out */
};

struct perfetto_mark {
    const char *category;
    const char *name;
    const struct perfetto_argument *arguments;
};

/* This must come before the thread's events. */
void perfetto_start_thread(struct perfetto_thread *thread, int32_t pid, int32_t tid);

/* Both may come at any time. */
void perfetto_name_thread(struct perfetto_thread *thread, int32_t pid, int32_t tid,
                          const char *name);
void perfetto_name_process(struct perfetto_thread *thread, int32_t pid, const char *name);

/* Gives a name its number, which is not 0 and holds for this thread only. */
void perfetto_intern(struct perfetto_thread *thread, uint32_t number, const char *name);

/* The times of these three must not decrease. */
void perfetto_begin(struct perfetto_thread *thread, uint64_t time, uint32_t name_number);
void perfetto_end(struct perfetto_thread *thread, uint64_t time);
void perfetto_instant(struct perfetto_thread *thread, uint64_t time,
                      const struct perfetto_mark *mark);

/* A slice, or an instant if both times are equal, on a second track below the thread's track. */
void perfetto_side_mark(struct perfetto_thread *thread, const char *track_name, uint64_t from,
                        uint64_t to, const struct perfetto_mark *mark);
