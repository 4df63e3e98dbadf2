/*
 * Writes perf.data. Any number of threads may append at once. The header never claims more than the
 * unbroken run of finished appends, so the file is readable whenever the recorder dies.
 */
#pragma once

#include "pmu/base/array.h"
#include "src/util/bytes.h"
#include "src/perfdata/format.h"

#include <sys/uio.h>

struct written_event {
    union event_attr attr; /* all of one size */
    const char *name;
    word_list ids;
};

typedef ARRAY_OF(struct written_event) written_event_list;

/* The bodies of the feature sections, by feature. An empty one is left out. */
struct feature_sections {
    struct buffer bodies[FEATURE_KNOWN_LIMIT];
};

/* Bytes from a ring: the second part is what wrapped. */
struct span {
    struct iovec parts[2];
};

struct writer;

/* Writes the header and the events. `fd` stays the caller's. */
struct writer *writer_start(int fd, const written_event_list *events);
/* The same in the pipe form, which has no sections and takes one append at a time. */
struct writer *writer_start_pipe(int fd, const written_event_list *events);

/* After a failure nothing more is written, and each of these returns false. */

/* Appends whole records. */
bool writer_append(struct writer *writer, struct span records);

/* Appends an AUXTRACE record and its trace. It fills in the record's header and size. */
bool writer_append_trace(struct writer *writer, struct auxtrace_record record, struct span trace);

/* Replaces bytes that were appended `position` bytes into the data section; not in a pipe. */
bool writer_rewrite(struct writer *writer, uint64_t position, const struct buffer *bytes);

/* Makes the header cover all that has been appended. */
bool writer_checkpoint(struct writer *writer);

/* The number of bytes in the data section. */
uint64_t writer_size(struct writer *writer);

enum index_need {
    INDEX_NONE,
    INDEX_USEFUL,
    INDEX_VITAL, /* on a full disk, the last trace is given up to make room for it */
};

/*
 * Writes `sections`, with the index, and frees the writer. No append may be running.
 * Returns 0, or the errno of the first failure, after which the file holds what was intact.
 */
int writer_finish(struct writer *writer, struct feature_sections *sections, enum index_need index);

void put_event_descriptions(struct buffer *section, const written_event_list *events);
void feature_sections_free(struct feature_sections *sections);

static inline struct span span_of(const struct buffer *buffer)
{
    return (struct span){{{buffer->bytes, buffer->size}}};
}

static inline size_t span_size(struct span span)
{
    return span.parts[0].iov_len + span.parts[1].iov_len;
}
