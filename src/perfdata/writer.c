/*
 * Writes perf.data. Each append reserves a range of the file under a lock, and writes without the
 * lock.
 */
#include "src/perfdata/writer.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "src/perfdata/records.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/param.h>
#include <unistd.h>

/*
 * A byte range that a thread has reserved and is still writing. The thread's stack holds the
 * struct.
 */
struct claim {
    uint64_t offset;
    struct claim *next;
};

struct writer {
    int fd;
    bool is_pipe;
    struct writer_patience patience;
    pthread_mutex_t pipe_lock; /* held throughout an append to a pipe */
    pthread_mutex_t header_lock;
    struct file_header header;

    pthread_mutex_t lock; /* guards what follows, and is never held during a write */
    uint64_t claimed_end;
    uint64_t failed_at; /* the lowest offset of a failed write */
    struct claim *claims;
    word_list trace_offsets; /* of the AUXTRACE records */
    int error;
};

#define PIPE_OFFSET UINT64_MAX /* stands for the current position in a pipe */

static bool wait_for_reader(const struct writer *writer)
{
    enum { POLL_MS = 100, LAST_POLLS = 10 };
    const struct writer_patience *patience = &writer->patience;

    for (unsigned polls = 0; polls < LAST_POLLS; polls += patience->is_over(patience->context)) {
        if (poll(&(struct pollfd){.fd = writer->fd, .events = POLLOUT}, 1, POLL_MS) > 0)
            return true;
    }
    errno = ETIMEDOUT;
    return false;
}

static ssize_t write_some(const struct writer *writer, const struct iovec *parts, size_t count,
                          uint64_t offset)
{
    ssize_t result;

    if (offset != PIPE_OFFSET)
        return TEMP_FAILURE_RETRY(pwritev(writer->fd, parts, (int)count, (off_t)offset));
    do
        result = TEMP_FAILURE_RETRY(writev(writer->fd, parts, (int)count));
    while (result < 0 && errno == EAGAIN && wait_for_reader(writer));
    return result;
}

/* Returns 0 or an errno. Modifies `parts`. */
static int write_at(const struct writer *writer, struct iovec *parts, size_t count, uint64_t offset)
{
    for (size_t written = 0;;) {
        for (; count && written >= parts->iov_len; parts++, count--)
            written -= parts->iov_len;
        if (!count)
            return 0;
        parts->iov_base = (char *)parts->iov_base + written;
        parts->iov_len -= written;

        const ssize_t result = write_some(writer, parts, count, offset);
        if (result <= 0)
            return result < 0 ? errno : EIO;
        written = (size_t)result;
        offset += offset == PIPE_OFFSET ? 0 : written;
    }
}

static int write_block(const struct writer *writer, void *bytes, size_t size, uint64_t offset)
{
    return write_at(writer, &(struct iovec){bytes, size}, 1, offset);
}

static void note_failure(struct writer *writer, int error, uint64_t offset)
{
    if (!error)
        return;
    writer->failed_at = MIN(writer->failed_at, offset);
    if (!writer->error)
        writer->error = error;
}

/* The end of the data that has no unwritten range before it. */
static uint64_t intact_end(const struct writer *writer)
{
    uint64_t end = MIN(writer->claimed_end, writer->failed_at);

    for (const struct claim *claim = writer->claims; claim; claim = claim->next)
        end = MIN(end, claim->offset);
    return end;
}

/* Notes the result of a write other than an append. Returns whether all writes have succeeded. */
static bool note_result(struct writer *writer, int error)
{
    pthread_mutex_lock(&writer->lock);
    note_failure(writer, error, writer->claimed_end);

    const bool healthy = !writer->error;
    pthread_mutex_unlock(&writer->lock);
    return healthy;
}

static void write_header(struct writer *writer)
{
    note_result(writer, write_block(writer, &writer->header, sizeof writer->header, 0));
}

struct writer *writer_start(int fd, const written_event_list *events)
{
    struct writer *writer = xcalloc(1, sizeof *writer);
    const uint32_t attr_size = events->items[0].attr.fields.size;
    struct buffer start = {0};
    struct buffer attrs = {0};

    buffer_put_zeros(&start, sizeof writer->header);
    array_each (event, events) {
        const struct file_section ids = {start.size, event->ids.count * sizeof(uint64_t)};

        buffer_put(&start, event->ids.items, (size_t)ids.size);
        buffer_put(&attrs, &event->attr, attr_size);
        buffer_put(&attrs, &ids, sizeof ids);
    }
    *writer = (struct writer){
        .fd = fd,
        .header_lock = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .header = {.magic = PERF_FILE_MAGIC,
                   .size = sizeof writer->header,
                   .attr_entry_size = attr_size + sizeof(struct file_section),
                   .attrs = {start.size, attrs.size},
                   .data = {start.size + attrs.size, 0}},
        .claimed_end = start.size + attrs.size,
        .failed_at = UINT64_MAX,
    };
    buffer_put(&start, attrs.bytes, attrs.size);
    note_result(writer, write_block(writer, start.bytes, start.size, 0));
    write_header(writer);
    buffer_free(&attrs);
    buffer_free(&start);
    return writer;
}

struct writer *writer_start_pipe(int fd, const written_event_list *events,
                                 struct writer_patience patience)
{
    struct writer *writer = xcalloc(1, sizeof *writer);
    struct buffer start = {0};

    *writer = (struct writer){.fd = fd,
                              .is_pipe = true,
                              .patience = patience,
                              .pipe_lock = PTHREAD_MUTEX_INITIALIZER,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .failed_at = UINT64_MAX};
    buffer_put_u64(&start, PERF_FILE_MAGIC);
    buffer_put_u64(&start, PIPE_HEADER_SIZE);
    array_each (event, events) {
        const size_t record = record_begin(&start, RECORD_ATTR, 0);
        union event_attr attr = event->attr;

        /* In a pipe, perf reads the ids after a short attr as the fields that the attr lacks. */
        attr.fields.size = MAX(attr.fields.size, PERF_ATTR_SIZE_VER6);
        buffer_put(&start, &attr, attr.fields.size);
        buffer_put(&start, event->ids.items, event->ids.count * sizeof(uint64_t));
        if (start.size - record <= RECORD_SIZE_LIMIT)
            record_end(&start, record);
        else
            writer->error = E2BIG;
    }
    writer_append(writer, span_of(&start));
    buffer_free(&start);
    return writer;
}

static bool claim_range(struct writer *writer, struct claim *claim, uint64_t size, bool is_trace)
{
    pthread_mutex_lock(&writer->lock);

    const bool healthy = !writer->error;
    if (healthy) {
        *claim = (struct claim){writer->claimed_end, writer->claims};
        writer->claims = claim;
        writer->claimed_end += size;
        if (is_trace)
            *array_push(&writer->trace_offsets) = claim->offset;
    }
    pthread_mutex_unlock(&writer->lock);
    return healthy;
}

static void release_claim(struct writer *writer, const struct claim *claim, int error)
{
    pthread_mutex_lock(&writer->lock);

    struct claim **link = &writer->claims;
    while (*link != claim)
        link = &(*link)->next;
    *link = claim->next;
    note_failure(writer, error, claim->offset);
    pthread_mutex_unlock(&writer->lock);
}

static bool append(struct writer *writer, struct iovec *parts, size_t count, bool is_trace)
{
    struct claim claim;
    uint64_t size = 0;

    for (size_t i = 0; i < count; i++)
        size += parts[i].iov_len;
    if (writer->is_pipe)
        pthread_mutex_lock(&writer->pipe_lock);

    bool healthy = claim_range(writer, &claim, size, is_trace && !writer->is_pipe);
    if (healthy) {
        const int error =
            write_at(writer, parts, count, writer->is_pipe ? PIPE_OFFSET : claim.offset);

        release_claim(writer, &claim, error);
        healthy = !error;
    }
    if (writer->is_pipe)
        pthread_mutex_unlock(&writer->pipe_lock);
    return healthy;
}

bool writer_append(struct writer *writer, struct span records)
{
    return append(writer, records.parts, COUNT_OF(records.parts), false);
}

bool writer_append_trace(struct writer *writer, struct auxtrace_record record, struct span trace)
{
    uint8_t padding[RECORD_ALIGNMENT] = {0};

    record.header = (struct perf_event_header){.type = RECORD_AUXTRACE, .size = sizeof record};
    record.size = round_up(span_size(trace), RECORD_ALIGNMENT);

    struct iovec parts[] = {
        {&record, sizeof record},
        trace.parts[0],
        trace.parts[1],
        {padding, (size_t)record.size - span_size(trace)},
    };
    return append(writer, parts, COUNT_OF(parts), true);
}

bool writer_rewrite(struct writer *writer, uint64_t position, const struct buffer *bytes)
{
    const uint64_t offset = writer->header.data.offset + position;

    return note_result(
        writer, writer->is_pipe ? 0 : write_block(writer, bytes->bytes, bytes->size, offset));
}

static void update_header(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);

    const uint64_t size = intact_end(writer) - writer->header.data.offset;
    pthread_mutex_unlock(&writer->lock);
    if (size != writer->header.data.size) {
        writer->header.data.size = size;
        write_header(writer);
    }
}

bool writer_checkpoint(struct writer *writer)
{
    /* If another thread is writing the header, the update is left to the next checkpoint. */
    if (!writer->is_pipe && pthread_mutex_trylock(&writer->header_lock) == 0) {
        update_header(writer);
        pthread_mutex_unlock(&writer->header_lock);
    }
    return note_result(writer, 0);
}

uint64_t writer_size(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);

    const uint64_t size = writer->claimed_end - writer->header.data.offset;
    pthread_mutex_unlock(&writer->lock);
    return size;
}

uint64_t writer_offset(struct writer *writer)
{
    return writer->header.data.offset + writer_size(writer);
}

bool writer_has_trace(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);

    const bool has_trace = writer->trace_offsets.count;
    pthread_mutex_unlock(&writer->lock);
    return has_trace;
}

void feature_put_event_desc(struct buffer *section, const written_event_list *events)
{
    const uint32_t attr_size = events->items[0].attr.fields.size;

    buffer_put_u32(section, (uint32_t)events->count);
    buffer_put_u32(section, attr_size);
    array_each (event, events) {
        buffer_put(section, &event->attr, attr_size);
        buffer_put_u32(section, (uint32_t)event->ids.count);
        feature_put_string(section, event->name);
        buffer_put(section, event->ids.items, event->ids.count * sizeof(uint64_t));
    }
}

static void put_index(struct buffer *section, word_list offsets, uint64_t data_end)
{
    while (offsets.count && offsets.items[offsets.count - 1] >= data_end)
        offsets.count--;
    buffer_put_u64(section, offsets.count);
    array_each (offset, &offsets) {
        buffer_put_u64(section, *offset);
        buffer_put_u64(section, sizeof(struct auxtrace_record));
    }
}

static bool has_feature(const struct feature_sections *sections, unsigned feature)
{
    return sections->bodies[feature].size || sections->is_flag[feature];
}

/* The header's feature bits are set only after all sections have been written. */
static bool write_sections(struct writer *writer, const struct feature_sections *sections,
                           uint64_t data_end)
{
    struct buffer table = {0};
    struct buffer bodies = {0};
    uint64_t present[FEATURE_BITS / 64] = {0};
    size_t table_size = 0;

    for (unsigned feature = 0; feature < FEATURE_BITS; feature++)
        table_size += has_feature(sections, feature) ? sizeof(struct file_section) : 0;
    for (unsigned feature = 0; feature < FEATURE_BITS; feature++) {
        const struct buffer *body = &sections->bodies[feature];
        const struct file_section location = {data_end + table_size + bodies.size, body->size};

        if (!has_feature(sections, feature))
            continue;
        present[feature / 64] |= bit(feature % 64);
        buffer_put(&table, &location, sizeof location);
        buffer_put(&bodies, body->bytes, body->size);
    }
    buffer_put(&table, bodies.bytes, bodies.size);

    const int error = write_block(writer, table.bytes, table.size, data_end);
    note_failure(writer, error, data_end);
    if (!error) {
        memcpy(writer->header.features, present, sizeof present);
        write_header(writer);
    }
    buffer_free(&bodies);
    buffer_free(&table);
    return !error;
}

/* A failure to truncate is harmless, because readers take the size from the header. */
static void truncate_partial_write(const struct writer *writer, uint64_t data_end)
{
    (void)!ftruncate(writer->fd, (off_t)data_end);
}

/*
 * Writes only the index, and drops AUXTRACE records from the end until the index fits. The first
 * record always stays.
 */
static void truncate_to_fit_index(struct writer *writer, uint64_t data_end)
{
    const word_list *offsets = &writer->trace_offsets;
    struct feature_sections index_only = {0};
    struct buffer *index = &index_only.bodies[FEATURE_AUXTRACE];

    for (size_t kept = offsets->count;; data_end = offsets->items[--kept]) {
        while (kept && offsets->items[kept - 1] >= data_end)
            kept--;
        writer->header.data.size = data_end - writer->header.data.offset;
        write_header(writer);
        index->size = 0;
        put_index(index, *offsets, data_end);
        if (write_sections(writer, &index_only, data_end))
            break;
        truncate_partial_write(writer, data_end);
        if (kept <= 1)
            break;
    }
    buffer_free(index);
}

static void finish_file(struct writer *writer, struct feature_sections *sections,
                        enum index_need index)
{
    const uint64_t data_end = intact_end(writer);

    if (!writer_checkpoint(writer))
        truncate_partial_write(writer, data_end);
    if (index != INDEX_NONE)
        put_index(&sections->bodies[FEATURE_AUXTRACE], writer->trace_offsets, data_end);
    if (write_sections(writer, sections, data_end))
        return;
    truncate_partial_write(writer, data_end);
    if (index == INDEX_VITAL)
        truncate_to_fit_index(writer, data_end);
}

int writer_finish(struct writer *writer, struct feature_sections *sections, enum index_need index)
{
    if (!writer->is_pipe)
        finish_file(writer, sections, index);

    const int error = writer->error;
    free(writer->trace_offsets.items);
    free(writer);
    return error;
}

void feature_sections_free(struct feature_sections *sections)
{
    for (size_t i = 0; i < COUNT_OF(sections->bodies); i++)
        buffer_free(&sections->bodies[i]);
}
