/*
 * Writes perf.data. Any number of threads may append at once. The header never claims more than the
 * unbroken run of finished appends, so the file is readable whenever the recorder dies.
 */
#pragma once

#include "pmu/base/array.h"
#include "src/perfdata/format.h"
#include "src/perfdata/span.h"

struct written_event {
    union event_attr attr; /* every event's attr has the same size */
    const char *name;
    word_list ids;
};

typedef ARRAY_OF(struct written_event) written_event_list;

/*
 * The bodies of the feature sections, by feature. An empty section is left out, unless it is a
 * flag.
 */
struct feature_sections {
    struct buffer bodies[FEATURE_BITS];
    bool is_flag[FEATURE_BITS]; /* the feature's presence alone has a meaning */
};

/* A write to a full pipe fails with ETIMEDOUT once `is_over` has held for a second. */
struct writer_patience {
    bool (*is_over)(const void *context);
    const void *context;
};

struct writer;

/* Writes the header and the events. `fd` stays the caller's. */
struct writer *writer_start(int fd, const written_event_list *events);
/* The same in the pipe format, which has no sections. `patience` needs O_NONBLOCK on `fd`. */
struct writer *writer_start_pipe(int fd, const written_event_list *events,
                                 struct writer_patience patience);

/* After a failure nothing more is written, and each of these returns false. */

/* Appends whole records. */
bool writer_append(struct writer *writer, struct span records);

/* Appends an AUXTRACE record and its trace, and fills in the record's header and size. */
bool writer_append_trace(struct writer *writer, struct auxtrace_record record, struct span trace);

/* Replaces bytes that were appended `position` bytes into the data section; not in a pipe. */
bool writer_rewrite(struct writer *writer, uint64_t position, const struct buffer *bytes);

/* Makes the header cover all that has been appended. */
bool writer_checkpoint(struct writer *writer);

/* The number of bytes in the data section. */
uint64_t writer_size(struct writer *writer);
/* Where in the file the next append will go. */
uint64_t writer_offset(struct writer *writer);

/* Whether a file, not a pipe, has an AUXTRACE record. */
bool writer_has_trace(struct writer *writer);

enum index_need {
    INDEX_NONE,
    INDEX_USEFUL,
    INDEX_VITAL, /* on a full disk, the newest trace is dropped to make room for the index */
};

/*
 * Writes `sections`, with the index, and frees the writer. No append may be running.
 * Returns 0, or the errno of the first failure, after which the file holds what was intact.
 */
int writer_finish(struct writer *writer, struct feature_sections *sections, enum index_need index);

void feature_put_event_desc(struct buffer *section, const written_event_list *events);
void feature_sections_free(struct feature_sections *sections);
