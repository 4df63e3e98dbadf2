/* Goes through a stream's chunks, and stops at each gap. */
#include "src/trace/stream_reader.h"

#include <sys/param.h>

enum { READ_SIZE = 32 * 1024 };

void stream_reader_begin(struct stream_reader *reader, struct recording *recording, size_t stream)
{
    const struct aux_index *index = &recording->index;

    *reader = (struct stream_reader){
        .recording = recording,
        .chunk = &index->chunks.items[index->streams.items[stream].first_chunk],
        .bytes = xcalloc(1, PACKET_SIZE_LIMIT + READ_SIZE + STREAM_READER_MARGIN)};
    reader->position = reader->chunk->repeated;
}

void stream_reader_end(struct stream_reader *reader)
{
    free(reader->bytes);
}

static uint64_t next_gap(const struct stream_reader *reader)
{
    return chunk_find_gap(&reader->recording->index, reader->chunk,
                          MAX(reader->position, reader->gap_from));
}

/* Moves past a gap, or on to the next chunk. False at the end of the stream. */
static bool pass_boundary(struct stream_reader *reader)
{
    const struct recording *recording = reader->recording;

    if (next_gap(reader) == reader->position) {
        reader->gap_from = reader->position + 1;
        reader->break_before = STREAM_LOST;
    } else if (reader->position >= reader->chunk->size) {
        if (reader->chunk->next == NO_CHUNK)
            return false;
        reader->chunk = &recording->index.chunks.items[reader->chunk->next];
        reader->position = reader->chunk->repeated;

        /* A gap between two chunks was reported at the end of the first. */
        reader->gap_from = reader->position + reader->chunk->continues;
        if (!reader->chunk->continues)
            reader->break_before = reader->chunk->in_sample || recording->info.snapshots
                                       ? STREAM_RESTARTS
                                       : STREAM_LOST;
    }
    return true;
}

bool stream_reader_next(struct stream_reader *reader, size_t unused)
{
    reader->break_before = STREAM_CONTINUES;
    if (!pass_boundary(reader))
        return false;
    if (reader->break_before != STREAM_CONTINUES)
        unused = 0;
    memmove(reader->bytes, reader->bytes + reader->size - unused, unused);

    const uint64_t end = MIN(next_gap(reader), reader->chunk->size);
    const size_t size = (size_t)MIN(end - MIN(end, reader->position), READ_SIZE);
    if (!chunk_read(&reader->recording->input, reader->chunk, reader->position,
                    reader->bytes + unused, size))
        return false;
    reader->position += size;
    reader->size = unused + size;
    return true;
}
