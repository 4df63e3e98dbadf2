/*
 * A frame has 15 bytes and a byte of flags. An even byte is a new ID if its bit 0 is set. Otherwise
 * it is data, whose true bit 0 is among the flags.
 */
#include "src/decode/cs_etm/frames.h"

enum { FLAGS_BYTE = FRAGMENT_FRAME_SIZE - 1 };

static bool is_barrier(const uint8_t *frame)
{
    const uint64_t two_syncs = UINT64_C(0x7fffffff7fffffff);

    return decode_load_word(frame) == two_syncs && decode_load_word(frame + 8) == two_syncs;
}

/* Returns the index of the first byte that belongs to the next ID. */
static size_t read_part(struct frame_reader *reader, const uint8_t *frame, size_t at,
                        struct frame_part *part)
{
    for (; at < FLAGS_BYTE; at++) {
        const uint8_t flag = frame[FLAGS_BYTE] >> at / 2 & 1;

        if (at % 2 || !(frame[at] & 1)) {
            part->bytes[part->size++] = at % 2 ? frame[at] : frame[at] | flag;
        } else if (frame[at] >> 1 != reader->id) {
            /* The flag of an ID says that the next byte still belongs to the previous ID. */
            if (flag && at + 1 < FLAGS_BYTE)
                part->bytes[part->size++] = frame[++at];
            reader->id = frame[at & ~(size_t)1] >> 1;
            return at + 1;
        }
    }
    return at;
}

bool frame_reader_next(struct frame_reader *reader, const uint8_t *frames, size_t size,
                       struct frame_part *part)
{
    const size_t first = reader->position % FRAGMENT_FRAME_SIZE, start = reader->position - first;

    if (size - start < FRAGMENT_FRAME_SIZE)
        return false;
    *part = (struct frame_part){.is_barrier = is_barrier(frames + start), .id = reader->id};
    if (part->is_barrier)
        reader->id = 0;

    const size_t end =
        part->is_barrier ? FLAGS_BYTE : read_part(reader, frames + start, first, part);
    reader->position = start + (end < FLAGS_BYTE ? end : FRAGMENT_FRAME_SIZE);
    return true;
}
