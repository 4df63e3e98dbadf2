/* Keeps the history of each poked byte, since pokes overlap and differ in length. */
#include "src/trace/text_pokes.h"

#include "src/perfdata/kernel_records.h"

#include <sys/param.h>

enum { NO_BYTE = -1 }; /* the code did not exist before the poke, or was freed by it */

struct poked_byte {
    uint64_t address;
    uint64_t time;
    uint32_t order; /* in the file */
    int16_t before, after;
};

static int16_t byte_at(struct cursor bytes, size_t index)
{
    return (int16_t)(index < bytes.left ? bytes.bytes[index] : NO_BYTE);
}

void text_pokes_add_record(struct text_pokes *pokes, const struct record *record, uint64_t time)
{
    struct text_poke_record poke;

    if (record->type != PERF_RECORD_TEXT_POKE || !text_poke_record_parse(record->body, &poke))
        return;

    const size_t size = MAX(poke.old_bytes.left, poke.new_bytes.left);
    if (pokes->bytes.count + size > TEXT_POKES_BYTE_LIMIT) {
        pokes->dropped_records++;
        return;
    }
    for (size_t i = 0; i < size; i++)
        *array_push(&pokes->bytes) =
            (struct poked_byte){poke.address + i, time, (uint32_t)pokes->times.count,
                                byte_at(poke.old_bytes, i), byte_at(poke.new_bytes, i)};
    if (size)
        *array_push(&pokes->times) = time;
}

static int compare_bytes(const void *left_byte, const void *right_byte)
{
    const struct poked_byte *left = left_byte;
    const struct poked_byte *right = right_byte;
    int order = compare_u64(left->address, right->address);

    order = order ?: compare_u64(left->time, right->time);
    return order ?: compare_u64(left->order, right->order);
}

void text_pokes_finish(struct text_pokes *pokes)
{
    array_sort(&pokes->bytes, compare_bytes);
    array_sort(&pokes->times, compare_words);
}

void text_pokes_free(struct text_pokes *pokes)
{
    free(pokes->bytes.items);
    free(pokes->times.items);
}

/* The index that follows the pokes of this address up to this time. */
static size_t index_after(const struct text_pokes *pokes, uint64_t address, uint64_t time)
{
    const struct poked_byte wanted = {.address = address, .time = time, .order = UINT32_MAX};

    return array_lower_bound(&pokes->bytes, &wanted, compare_bytes);
}

uint32_t text_pokes_apply(const struct text_pokes *pokes, uint64_t time, uint64_t address,
                          uint8_t *code, size_t size)
{
    const struct poked_byte *bytes = pokes->bytes.items;
    size_t first =
        array_lower_bound(&pokes->bytes, &(struct poked_byte){.address = address}, compare_bytes);
    uint32_t version = 0;

    while (first < pokes->bytes.count && bytes[first].address - address < size) {
        const uint64_t place = bytes[first].address;
        const size_t done = index_after(pokes, place, time);
        const int16_t value = (int16_t)(done > first ? bytes[done - 1].after : bytes[first].before);

        if (value != NO_BYTE)
            code[place - address] = (uint8_t)value;
        version = MAX(version, 1) + (uint32_t)(done - first);
        first = index_after(pokes, place, UINT64_MAX);
    }
    return version;
}

uint64_t text_pokes_next_change(const struct text_pokes *pokes, uint64_t time)
{
    const size_t index = array_lower_bound(&pokes->times, &(uint64_t){time + 1}, compare_words);

    return time < UINT64_MAX && index < pokes->times.count ? pokes->times.items[index] : UINT64_MAX;
}
