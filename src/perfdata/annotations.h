/*
 * What auxcap stores in a perf.data beyond perf's own records. Each annotation is a
 * PERF_RECORD_EVENT_UPDATE of a type that perf does not know, and therefore skips.
 * docs/recording.md gives the layout.
 */
#pragma once

#include "pmu/base/array.h"
#include "src/util/bytes.h"

/* The values are stored in files. */
enum end_reason {
    END_NOT_STORED,  /* another tool, or a release that stored no end, made the file */
    END_EXIT,        /* the command exited, or all attached processes did */
    END_SIGNAL,      /* a signal killed the command */
    END_LIMIT,       /* the limit that `limit` names was reached */
    END_STOPPED,     /* a signal to auxcap, a control command or --split ended the file */
    END_WRITE_ERROR, /* the file could not be written */
    END_KILLED,      /* the recorder never finished the file */
};

/* The values are stored in files. */
enum end_limit {
    LIMIT_NONE,
    LIMIT_DURATION,  /* --duration */
    LIMIT_SIZE,      /* --max-size */
    LIMIT_SNAPSHOTS, /* --max-snapshots */
};

struct recording_end {
    enum end_reason reason;
    int32_t status; /* the command's exit status, or -1 */
    int32_t signal; /* that killed the command or stopped auxcap, or 0 */
    int32_t tid;    /* of the thread that got a fatal signal, or -1 */
    int32_t error;  /* the errno of END_WRITE_ERROR, or 0 */
    enum end_limit limit;
    uint32_t left_running; /* processes that soft_pt let go when the target had ended */
    bool has_pauses;       /* the trace can stop at one place and resume at another */
    bool may_be_paused;    /* at the end */
};

/* Trace that the recorder knows to be missing, and that none of the kernel's records reports. */
struct known_gap {
    const char *kind;   /* its name in JSON, such as "cpu_offline" */
    const char *text;   /* what is missing and why, as the recorder worded it, without the count */
    const char *remedy; /* may be empty */
    uint64_t count;
    int32_t cpu, tid;  /* -1 if the gap is not that of one CPU or thread */
    uint64_t from, to; /* in the time of the records; 0 if unknown */
};

/* The values are stored in files. */
enum trigger_cause {
    CAUSE_UNKNOWN,   /* a cause that a later release added */
    CAUSE_SIGNAL,    /* auxcap got SIGUSR2 */
    CAUSE_CONTROL,   /* the control command "snapshot" */
    CAUSE_CALL,      /* the function of --snapshot-on was called */
    CAUSE_RETURN,    /* the function of --snapshot-on returned */
    CAUSE_SLOW_CALL, /* a call took at least --slower-than */
    CAUSE_CRASH,     /* a signal killed the command */
    CAUSE_END,       /* the recording ended in another way */
};

/*
 * One reason for a snapshot. A snapshot's first trigger precedes all of its AUXTRACE records in the
 * file, and follows those of the snapshot before.
 */
struct stored_trigger {
    enum trigger_cause cause;
    uint32_t snapshot;    /* from 1; it counts on through the files of --split */
    int32_t tid;          /* -1 if no thread is the cause, or if the thread is unknown */
    uint64_t time;        /* in the time of the records; a slow call ends then. 0 if unknown */
    uint64_t duration;    /* of a slow call, or 0 */
    const char *function; /* empty unless --snapshot-on is the cause */
};

/* When the trigger's slow call began. */
static inline uint64_t stored_trigger_start(const struct stored_trigger *trigger)
{
    return trigger->time > trigger->duration ? trigger->time - trigger->duration : 0;
}

/* What the recorder saw of a function of --snapshot-on, from the start of the recording. */
struct watched_function {
    const char *function;
    uint64_t threshold; /* --slower-than, or 0 */
    uint64_t calls;
    uint64_t fired;      /* how many of the calls were triggers */
    uint64_t slowest;    /* the duration of the slowest call; 0 if no call was timed */
    uint64_t unreturned; /* calls that had lasted past the threshold, and had not returned */
    uint64_t longest_unreturned;
    bool missed_calls; /* calls came too fast to be read, or just after an exec */
};

typedef ARRAY_OF(struct known_gap) known_gap_list;

/* A zeroed struct is empty. Its strings are untrusted. */
struct annotations {
    char *filter;             /* the address filter; NULL without a filter */
    struct recording_end end; /* the last in the file */
    known_gap_list gaps;
    size_t gap_records;                       /* updates included */
    ARRAY_OF(struct stored_trigger) triggers; /* in the order of the file */
    ARRAY_OF(struct watched_function) watched;
    word_list midrs;          /* of the traced Arm CPUs, by CPU; 0 for other CPUs */
    ARRAY_OF(char *) strings; /* what the lists point to */
};

/* Each appends a record. perf requires `event_id` to be the id of an event in the file. */
void annotation_put_filter(struct buffer *records, uint64_t event_id, const char *filter);
void annotation_put_gap(struct buffer *records, uint64_t event_id, const struct known_gap *gap);
void annotation_put_trigger(struct buffer *records, uint64_t event_id,
                            const struct stored_trigger *trigger);
void annotation_put_watched(struct buffer *records, uint64_t event_id,
                            const struct watched_function *watched);
void annotation_put_midr(struct buffer *records, uint64_t event_id, int cpu, uint64_t midr);
/* This record has a fixed size, so that it can be rewritten in place. */
void annotation_put_end(struct buffer *records, uint64_t event_id, const struct recording_end *end);

/*
 * Returns the gap in `gaps` that has the kind, text and CPU of `gap`, or NULL. In a file, such a
 * later gap is an update of the earlier gap.
 */
struct known_gap *known_gap_find(const known_gap_list *gaps, const struct known_gap *gap);

/* Takes an EVENT_UPDATE record's type and what follows its id. Other types are ignored. */
void annotations_add(struct annotations *annotations, uint64_t type, struct cursor body);
void annotations_free(struct annotations *annotations);
