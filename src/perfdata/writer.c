#include "src/perfdata/writer.h"

#include "pmu/base/number.h"
#include "src/perfdata/records.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/param.h>
#include <unistd.h>

/* A stretch of the file that a thread has claimed and is still writing. It lives on that stack. */
struct claim {
    uint64_t offset;
    struct claim *next;
};

struct writer {
    int fd;
    bool is_pipe;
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

#define IN_ORDER UINT64_MAX /* as an offset: wherever a pipe has got to */

static ssize_t write_some(int fd, const struct iovec *parts, size_t count, uint64_t offset)
{
    ssize_t result;

    if (offset != IN_ORDER)
        return TEMP_FAILURE_RETRY(pwritev(fd, parts, (int)count, (off_t)offset));
    while ((result = TEMP_FAILURE_RETRY(writev(fd, parts, (int)count))) < 0 && errno == EAGAIN)
        poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
    return result;
}

/* Returns 0 or an errno. Uses up `parts`. */
static int write_at(int fd, struct iovec *parts, size_t count, uint64_t offset)
{
    for (size_t written = 0;;) {
        for (; count && written >= parts->iov_len; parts++, count--)
            written -= parts->iov_len;
        if (!count)
            return 0;
        parts->iov_base = (char *)parts->iov_base + written;
        parts->iov_len -= written;

        const ssize_t result = write_some(fd, parts, count, offset);
        if (result <= 0)
            return result < 0 ? errno : EIO;
        written = (size_t)result;
        offset += offset == IN_ORDER ? 0 : written;
    }
}

static int write_block(int fd, void *bytes, size_t size, uint64_t offset)
{
    return write_at(fd, &(struct iovec){bytes, size}, 1, offset);
}

static void note_failure(struct writer *writer, int error, uint64_t offset)
{
    if (!error)
        return;
    writer->failed_at = MIN(writer->failed_at, offset);
    if (!writer->error)
        writer->error = error;
}

/* The end of the data that has no unwritten stretch before it. */
static uint64_t intact_end(const struct writer *writer)
{
    uint64_t end = MIN(writer->claimed_end, writer->failed_at);

    for (const struct claim *claim = writer->claims; claim; claim = claim->next)
        end = MIN(end, claim->offset);
    return end;
}

/* For a write that is no append. Returns whether the file is still sound. */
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
    note_result(writer, write_block(writer->fd, &writer->header, sizeof writer->header, 0));
}

struct writer *writer_start(int fd, const written_event_list *events)
{
    struct writer *writer = xcalloc(1, sizeof *writer);
    const uint32_t attr_size = events->items[0].attr.fields.size;
    struct buffer start = {0};
    struct buffer attrs = {0};

    put_zeros(&start, sizeof writer->header);
    array_each (event, events) {
        const struct file_section ids = {start.size, event->ids.count * sizeof(uint64_t)};

        put_bytes(&start, event->ids.items, ids.size);
        put_bytes(&attrs, &event->attr, attr_size);
        put_bytes(&attrs, &ids, sizeof ids);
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
    put_bytes(&start, attrs.bytes, attrs.size);
    note_result(writer, write_block(fd, start.bytes, start.size, 0));
    write_header(writer);
    buffer_free(&attrs);
    buffer_free(&start);
    return writer;
}

struct writer *writer_start_pipe(int fd, const written_event_list *events)
{
    struct writer *writer = xcalloc(1, sizeof *writer);
    struct buffer start = {0};

    *writer = (struct writer){.fd = fd,
                              .is_pipe = true,
                              .pipe_lock = PTHREAD_MUTEX_INITIALIZER,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .failed_at = UINT64_MAX};
    put_u64(&start, PERF_FILE_MAGIC);
    put_u64(&start, PIPE_HEADER_SIZE);
    array_each (event, events) {
        const size_t record = record_begin(&start, RECORD_ATTR, 0);

        put_bytes(&start, &event->attr, event->attr.fields.size);
        put_bytes(&start, event->ids.items, event->ids.count * sizeof(uint64_t));
        if (start.size - record <= RECORD_SIZE_LIMIT)
            record_end(&start, record);
        else
            writer->error = E2BIG;
    }
    writer_append(writer, span_of(&start));
    buffer_free(&start);
    return writer;
}

static bool claim_space(struct writer *writer, struct claim *claim, uint64_t size, bool is_trace)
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

    bool healthy = claim_space(writer, &claim, size, is_trace && !writer->is_pipe);
    if (healthy) {
        const int error =
            write_at(writer->fd, parts, count, writer->is_pipe ? IN_ORDER : claim.offset);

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
        {padding, record.size - span_size(trace)},
    };
    return append(writer, parts, COUNT_OF(parts), true);
}

bool writer_rewrite(struct writer *writer, uint64_t position, const struct buffer *bytes)
{
    const uint64_t offset = writer->header.data.offset + position;

    return note_result(
        writer, writer->is_pipe ? 0 : write_block(writer->fd, bytes->bytes, bytes->size, offset));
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
    /* Rather than wait for another thread's write, it leaves the news to the next checkpoint. */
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

void put_event_descriptions(struct buffer *section, const written_event_list *events)
{
    const uint32_t attr_size = events->items[0].attr.fields.size;

    put_u32(section, (uint32_t)events->count);
    put_u32(section, attr_size);
    array_each (event, events) {
        put_bytes(section, &event->attr, attr_size);
        put_u32(section, (uint32_t)event->ids.count);
        put_string(section, event->name);
        put_bytes(section, event->ids.items, event->ids.count * sizeof(uint64_t));
    }
}

static void put_index(struct buffer *section, word_list offsets, uint64_t data_end)
{
    while (offsets.count && offsets.items[offsets.count - 1] >= data_end)
        offsets.count--;
    put_u64(section, offsets.count);
    array_each (offset, &offsets) {
        put_u64(section, *offset);
        put_u64(section, sizeof(struct auxtrace_record));
    }
}

/* The header names the sections only once they are all there. */
static bool write_sections(struct writer *writer, const struct feature_sections *sections,
                           uint64_t data_end)
{
    struct buffer table = {0};
    struct buffer bodies = {0};
    uint64_t present = 0;

    for (unsigned feature = 0; feature < FEATURE_KNOWN_LIMIT; feature++)
        present |= sections->bodies[feature].size ? bit(feature) : 0;

    const size_t table_size = (size_t)__builtin_popcountll(present) * sizeof(struct file_section);
    for (unsigned feature = 0; feature < FEATURE_KNOWN_LIMIT; feature++) {
        const struct buffer *body = &sections->bodies[feature];
        const struct file_section place = {data_end + table_size + bodies.size, body->size};

        if (body->size)
            put_bytes(&table, &place, sizeof place);
        put_bytes(&bodies, body->bytes, body->size);
    }
    put_bytes(&table, bodies.bytes, bodies.size);

    const int error = write_block(writer->fd, table.bytes, table.size, data_end);
    note_failure(writer, error, data_end);
    if (!error) {
        writer->header.features[0] = present;
        write_header(writer);
    }
    buffer_free(&bodies);
    buffer_free(&table);
    return !error;
}

/* Failing to cut is harmless: readers go by the header. */
static void cut_torn_write(const struct writer *writer, uint64_t data_end)
{
    (void)!ftruncate(writer->fd, (off_t)data_end);
}

/* The index alone, as far back in the trace as it takes to fit. The first record always stays. */
static void squeeze_in_index(struct writer *writer, uint64_t data_end)
{
    const word_list *offsets = &writer->trace_offsets;
    struct feature_sections least = {0};
    struct buffer *index = &least.bodies[FEATURE_AUXTRACE];

    for (size_t kept = offsets->count;; data_end = offsets->items[--kept]) {
        while (kept && offsets->items[kept - 1] >= data_end)
            kept--;
        writer->header.data.size = data_end - writer->header.data.offset;
        write_header(writer);
        index->size = 0;
        put_index(index, *offsets, data_end);
        if (write_sections(writer, &least, data_end))
            break;
        cut_torn_write(writer, data_end);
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
        cut_torn_write(writer, data_end);
    if (index != INDEX_NONE)
        put_index(&sections->bodies[FEATURE_AUXTRACE], writer->trace_offsets, data_end);
    if (write_sections(writer, sections, data_end))
        return;
    cut_torn_write(writer, data_end);
    if (index == INDEX_VITAL)
        squeeze_in_index(writer, data_end);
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
