#include "src/report/recording.h"

#include <inttypes.h>
#include <string.h>

int compare_owners(struct owner left, struct owner right)
{
    /* As unsigned numbers, so that -1 comes last. */
    const int order = compare_u64((uint32_t)left.cpu, (uint32_t)right.cpu);

    return order ? order : compare_u64((uint32_t)left.tid, (uint32_t)right.tid);
}

static struct owner owner_of(int32_t cpu, int32_t tid)
{
    return cpu >= 0 ? (struct owner){cpu, -1} : (struct owner){-1, tid};
}

static void add_chunk(struct recording *recording, const struct record *record)
{
    struct cursor body = record->body;
    struct chunk chunk = {.stored = record->payload, .size = record->payload.size};

    take_u64(&body); /* size */
    chunk.stream_offset = take_u64(&body);
    take_u64(&body); /* reference */
    chunk.buffer = take_u32(&body);

    const int32_t tid = (int32_t)take_u32(&body);
    chunk.owner = owner_of((int32_t)take_u32(&body), tid);
    chunk.continued = NO_CHUNK;
    *array_push(&recording->chunks) = chunk;
}

static void add_loss(struct recording *recording, struct cursor body)
{
    const uint64_t trouble =
        PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL | PERF_AUX_FLAG_COLLISION;
    const uint64_t offset = take_u64(&body);
    const uint64_t size = take_u64(&body);
    const uint64_t flags = take_u64(&body);

    if (flags & trouble) {
        const struct trailer trailer = metadata_trailer(&recording->reader.metadata, body);

        *array_push(&recording->losses) =
            (struct trace_loss){{trailer.cpu, trailer.tid}, offset + size, flags};
    }
}

static void read_info(struct recording *recording, struct cursor body)
{
    if (recording->has_trace)
        return;
    recording->has_trace = true;
    recording->auxtrace_type = take_u32(&body);
    take_u32(&body);
    while (body.left >= sizeof(uint64_t))
        *array_push(&recording->info) = take_u64(&body);
}

static void add_record(struct recording *recording, const struct record *record)
{
    struct cursor body = record->body;

    if (record_type_name(record->type))
        recording->record_counts[record->type]++;
    else
        recording->unknown_records++;

    switch (record->type) {
    case RECORD_AUXTRACE:
        add_chunk(recording, record);
        break;
    case RECORD_AUXTRACE_INFO:
        read_info(recording, body);
        break;
    case PERF_RECORD_AUX:
        add_loss(recording, body);
        break;
    case PERF_RECORD_LOST:
        take_u64(&body); /* id */
        recording->lost_records += take_u64(&body);
        break;
    default:
        break;
    }
}

static int compare_buffers(const struct chunk *left, const struct chunk *right)
{
    const int order = compare_owners(left->owner, right->owner);

    return order ? order : compare_u64(left->buffer, right->buffer);
}

static int compare_chunks(const void *left_pointer, const void *right_pointer)
{
    const struct chunk *left = *(struct chunk *const *)left_pointer;
    const struct chunk *right = *(struct chunk *const *)right_pointer;
    const int order = compare_buffers(left, right);

    return order ? order : compare_u64(left->stored.offset, right->stored.offset);
}

/* Only the next chunk's offset reveals how many of a chunk's last bytes are padding. */
static void link_chunks(const struct recording *recording, struct chunk *chunk,
                        const struct chunk *next)
{
    const uint64_t distance = next->stream_offset - chunk->stream_offset;

    if (distance <= chunk->stored.size && chunk->stored.size - distance < RECORD_ALIGNMENT &&
        (distance || !chunk->stored.size)) {
        chunk->size = distance;
        chunk->continued = (size_t)(next - recording->chunks.items);
    }
}

static void find_streams(struct recording *recording)
{
    ARRAY_OF(struct chunk *) sorted = {0};

    array_each (chunk, &recording->chunks)
        *array_push(&sorted) = chunk;
    array_sort(&sorted, compare_chunks);
    for (size_t i = 0; i < sorted.count; i++) {
        struct chunk *chunk = sorted.items[i];

        if (i && compare_buffers(sorted.items[i - 1], chunk) == 0)
            link_chunks(recording, sorted.items[i - 1], chunk);
        else
            array_push(&recording->streams)->owner = chunk->owner;
        chunk->stream = recording->streams.count - 1;
    }
    free(sorted.items);
}

static int compare_losses(const void *left_loss, const void *right_loss)
{
    const struct trace_loss *left = left_loss;
    const struct trace_loss *right = right_loss;
    const int order = compare_owners(left->owner, right->owner);

    return order ? order : compare_u64(left->stream_offset, right->stream_offset);
}

/* A trailer can name both a CPU and a thread; the buffers tell which of them counts. */
static void assign_losses(struct recording *recording)
{
    const bool per_thread = recording->streams.count && recording->streams.items[0].owner.cpu < 0;

    array_each (loss, &recording->losses)
        loss->owner = owner_of(per_thread ? -1 : loss->owner.cpu, loss->owner.tid);
    array_sort(&recording->losses, compare_losses);
}

static void describe_raw(struct recording *recording, const struct decoder *decoder)
{
    const uint64_t size = recording->input.size;

    recording->raw = recording->has_trace = true;
    recording->auxtrace_type = decoder->auxtrace_type;
    recording->decoder = decoder;
    *array_push(&recording->chunks) =
        (struct chunk){.stored = {0, size}, .size = size, .owner = {-1, -1}, .continued = NO_CHUNK};
}

bool recording_open(struct recording *recording, const char *path, const struct decoder *raw,
                    struct problems *problems)
{
    *recording = (struct recording){0};
    if (!input_open(&recording->input, path, problems))
        return false;
    if (raw) {
        describe_raw(recording, raw);
    } else {
        if (!reader_open(&recording->reader, &recording->input, problems))
            return false;
        for (struct record record; reader_next(&recording->reader, &record);)
            add_record(recording, &record);
        recording->decoder = decoder_by_type(recording->auxtrace_type);
    }
    find_streams(recording);
    assign_losses(recording);
    return true;
}

void recording_close(struct recording *recording)
{
    reader_close(&recording->reader);
    input_close(&recording->input);
    free(recording->info.items);
    free(recording->chunks.items);
    free(recording->streams.items);
    free(recording->losses.items);
}

void recording_report(const struct recording *recording, struct problems *problems)
{
    static const char *const endings[] = {
        [FILE_UNFINISHED] = "its recorder was killed or is still running",
        [FILE_CUT] = "it is cut short",
        [FILE_DAMAGED] = "a record is damaged",
    };
    const struct reader *reader = &recording->reader;
    const struct place place = IN_FILE(recording->input.name);

    if (recording->input.error)
        fail(problems, place.file, "cannot read all of it: %s", strerror(recording->input.error));
    else if (reader->ending != FILE_COMPLETE)
        problem_warning(problems, place, NULL,
                        "this file is incomplete: %s. It is intact up to byte %" PRIu64,
                        endings[reader->ending], reader->ends_at);
    if (recording->record_counts[RECORD_COMPRESSED] + recording->record_counts[RECORD_COMPRESSED2])
        problem_warning(problems, place, NULL,
                        "the records that perf compressed (-z) are not counted. Trace is never "
                        "among them, but reports of its loss can be");
    if (recording->chunks.count && !recording->decoder)
        problem_warning(problems, place, NULL, "auxcap has no decoder for trace of type %" PRIu32,
                        recording->auxtrace_type);
}
