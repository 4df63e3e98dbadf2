#include "src/report/recording.h"

#include "pmu/base/text.h"
#include "pmu/family.h"
#include "src/report/fragments.h"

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

static bool needs_all_transfers(const struct recording *recording)
{
    return !recording->has_trace || (recording->decoder && recording->decoder->fragments);
}

static void add_transfer(struct recording *recording, struct cursor body)
{
    const uint64_t offset = take_u64(&body);
    const uint64_t size = take_u64(&body);
    const uint64_t flags = take_u64(&body);

    if (!(flags & TRANSFER_TROUBLE) && !needs_all_transfers(recording))
        return;

    /* In a ring that is overwritten, the offset is where the transfer ended. */
    const uint64_t end = flags & PERF_AUX_FLAG_OVERWRITE ? offset : offset + size;
    const struct trailer trailer = metadata_trailer(&recording->reader.metadata, body);
    *array_push(&recording->transfers) =
        (struct transfer){{trailer.cpu, trailer.tid}, trailer.cpu, end, size, flags};
}

static void add_hardware_id(struct recording *recording, struct cursor body)
{
    const uint64_t value = take_u64(&body);

    *array_push(&recording->layout.ids) =
        (struct announced_id){metadata_trailer(&recording->reader.metadata, body).cpu, value};
}

/* The best clue to the trace's PMU that the file has, or NULL. */
static const char *trace_pmu_name(const struct recording *recording)
{
    const struct metadata *metadata = &recording->reader.metadata;
    const struct file_event *first = metadata->events.items;
    const char *name =
        recording->info.count ? metadata_pmu_name(metadata, recording->info.items[0]) : NULL;

    if (!name && first)
        name = text_or(metadata_pmu_name(metadata, first->type), first->name);
    if (!name && metadata->arch && text_after(metadata->arch, "ppc"))
        name = metadata->arch;
    return name;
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
    recording->decoder = decoder_by_type(recording->auxtrace_type, NULL);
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
        add_transfer(recording, body);
        break;
    case PERF_RECORD_AUX_OUTPUT_HW_ID:
        add_hardware_id(recording, body);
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
static void link_chunks(const struct recording *recording, struct chunk *chunk, struct chunk *next)
{
    const uint64_t distance = next->stream_offset - chunk->stream_offset;

    if (distance <= chunk->stored.size && chunk->stored.size - distance < RECORD_ALIGNMENT &&
        (distance || !chunk->stored.size)) {
        chunk->size = distance;
        next->continues = true;
        chunk->continued = (size_t)(next - recording->chunks.items);
    }
}

/* For the last chunk of a stream that ends on a whole word. A cut one has no padding. */
static void drop_padding(struct chunk *chunk)
{
    if (chunk->size && chunk->size % RECORD_ALIGNMENT == 0)
        chunk->size -= chunk->stream_offset % RECORD_ALIGNMENT;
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
    for (size_t i = sorted.count; i-- > 0;) {
        struct chunk *chunk = sorted.items[i];

        if (chunk->continued == NO_CHUNK && recording->decoder && recording->decoder->whole_words)
            drop_padding(chunk);
        chunk->run_size =
            chunk->size + (chunk->continued != NO_CHUNK ? sorted.items[i + 1]->run_size : 0);
    }
    free(sorted.items);
}

static int compare_transfers(const void *left_transfer, const void *right_transfer)
{
    const struct transfer *left = left_transfer;
    const struct transfer *right = right_transfer;
    const int order = compare_owners(left->owner, right->owner);

    return order ? order : compare_u64(left->end, right->end);
}

/* A trailer can name both a CPU and a thread; the buffers tell which of them counts. */
static void assign_transfers(struct recording *recording)
{
    const bool per_thread = recording->streams.count && recording->streams.items[0].owner.cpu < 0;

    array_each (transfer, &recording->transfers)
        transfer->owner = owner_of(per_thread ? -1 : transfer->cpu, transfer->owner.tid);
    array_sort(&recording->transfers, compare_transfers);
}

size_t first_transfer(const struct recording *recording, struct owner owner, uint64_t end)
{
    const struct transfer wanted = {.owner = owner, .end = end};
    size_t low = 0;

    for (size_t high = recording->transfers.count; low < high;) {
        const size_t middle = low + (high - low) / 2;

        if (compare_transfers(&recording->transfers.items[middle], &wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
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
        recording->decoder = decoder_by_type(recording->auxtrace_type, trace_pmu_name(recording));
    }
    find_streams(recording);
    assign_transfers(recording);
    if (recording->decoder && recording->decoder->fragments)
        fragments_prepare(recording, problems);
    return true;
}

void recording_close(struct recording *recording)
{
    reader_close(&recording->reader);
    input_close(&recording->input);
    free(recording->info.items);
    free(recording->chunks.items);
    free(recording->streams.items);
    free(recording->transfers.items);
    free(recording->layout.ids.items);
    free(recording->layout.queues.items);
    if (recording->session)
        recording->decoder->fragments->close(recording->session);
}

char *recording_title(const struct recording *recording)
{
    const char *title = recording->decoder ? recording->decoder->title
                                           : foreign_trace_title(recording->auxtrace_type);

    return title ? xstrdup(title)
                 : xasprintf("trace of the unknown type %" PRIu32, recording->auxtrace_type);
}

bool recording_is_software(const struct recording *recording)
{
    const struct family *family =
        recording->has_trace ? family_of(text_or(trace_pmu_name(recording), "")) : NULL;

    return family && family->target == TRACES_IN_SOFTWARE;
}

const char *const *recording_kind_names(const struct recording *recording)
{
    static const char *const none[] = {NULL};

    if (recording->session)
        return recording->decoder->fragments->kind_names(recording->session);
    return recording->decoder && recording->decoder->kind_names ? recording->decoder->kind_names
                                                                : none;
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
    if (recording->fault)
        fail(problems, place.file,
             "cannot decode its %s data: %s. It is damaged, or its start is missing",
             recording->decoder->title, recording->fault);
}
