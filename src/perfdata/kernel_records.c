/* Parses the kernel's records, as <linux/perf_event.h> describes them. */
#include "src/perfdata/kernel_records.h"

#include <sys/param.h>

/* Bits of header.misc that older kernel headers lack. */
enum {
    MISC_MMAP_BUILD_ID = 1 << 14,
    MISC_LOST_SAMPLES_BPF = 1 << 15,
};

/* Where the device or the build ID, and the generation, lie in an MMAP2 record. */
enum { MMAP2_IDENTITY_OFFSET = 40, MMAP2_GENERATION_OFFSET = 56 };

static int32_t take_pid(struct cursor *body)
{
    return (int32_t)cursor_take_u32(body);
}

static struct build_id take_build_id(struct cursor *body)
{
    const struct cursor field = cursor_take(body, sizeof(uint32_t) + BUILD_ID_LIMIT);
    struct build_id id = {0};

    if (field.left) {
        id.size = MIN(field.bytes[0], BUILD_ID_LIMIT);
        memcpy(id.bytes, field.bytes + sizeof(uint32_t), id.size);
    }
    return id;
}

static void take_mmap2_fields(uint16_t misc, struct cursor *body, struct mmap_record *mmap)
{
    if (misc & MISC_MMAP_BUILD_ID) {
        mmap->build_id = take_build_id(body);
    } else {
        mmap->major = cursor_take_u32(body);
        mmap->minor = cursor_take_u32(body);
        mmap->inode = cursor_take_u64(body);

        const uint64_t generation = cursor_take_u64(body);
        mmap->generation = (uint32_t)generation;
        mmap->fingerprint = (uint32_t)(generation >> 32);
    }
    mmap->protection = cursor_take_u32(body);
    mmap->flags = cursor_take_u32(body);
}

bool mmap_record_parse(uint32_t type, uint16_t misc, struct cursor body, struct mmap_record *mmap)
{
    *mmap = (struct mmap_record){.is_data = misc & PERF_RECORD_MISC_MMAP_DATA};
    mmap->pid = take_pid(&body);
    mmap->tid = take_pid(&body);
    mmap->start = cursor_take_u64(&body);
    mmap->size = cursor_take_u64(&body);
    mmap->offset = cursor_take_u64(&body);
    if (type == PERF_RECORD_MMAP2)
        take_mmap2_fields(misc, &body, mmap);
    mmap->path = body;
    return !body.overrun;
}

void mmap2_record_set_build_id(uint8_t *record, const struct build_id *id)
{
    uint8_t *field = record + MMAP2_IDENTITY_OFFSET;
    const uint8_t size[sizeof(uint32_t)] = {id->size};
    struct perf_event_header header;

    memcpy(&header, record, sizeof header);
    header.misc |= MISC_MMAP_BUILD_ID;
    memcpy(record, &header, sizeof header);
    memcpy(field, size, sizeof size);
    memcpy(field + sizeof size, id->bytes, sizeof id->bytes);
}

void mmap2_record_set_fingerprint(uint8_t *record, uint32_t fingerprint)
{
    uint64_t generation;

    memcpy(&generation, record + MMAP2_GENERATION_OFFSET, sizeof generation);
    generation = (uint64_t)fingerprint << 32 | (uint32_t)generation;
    memcpy(record + MMAP2_GENERATION_OFFSET, &generation, sizeof generation);
}

bool comm_record_parse(uint16_t misc, struct cursor body, struct comm_record *comm)
{
    comm->pid = take_pid(&body);
    comm->tid = take_pid(&body);
    comm->is_exec = misc & PERF_RECORD_MISC_COMM_EXEC;
    comm->name = body;
    return !body.overrun;
}

bool task_record_parse(struct cursor body, struct task_record *task)
{
    task->pid = take_pid(&body);
    task->parent_pid = take_pid(&body);
    task->tid = take_pid(&body);
    task->parent_tid = take_pid(&body);
    task->time = cursor_take_u64(&body);
    return !body.overrun;
}

bool aux_record_parse(struct cursor body, struct aux_record *aux)
{
    aux->offset = cursor_take_u64(&body);
    aux->size = cursor_take_u64(&body);
    aux->flags = cursor_take_u64(&body);
    return !body.overrun;
}

bool switch_record_parse(uint32_t type, uint16_t misc, struct cursor body,
                         struct switch_record *context_switch)
{
    const bool is_cpu_wide = type == PERF_RECORD_SWITCH_CPU_WIDE;

    context_switch->is_out = misc & PERF_RECORD_MISC_SWITCH_OUT;
    context_switch->is_preempted = misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
    context_switch->other_pid = is_cpu_wide ? take_pid(&body) : -1;
    context_switch->other_tid = is_cpu_wide ? take_pid(&body) : -1;
    return !body.overrun;
}

bool itrace_start_record_parse(struct cursor body, struct itrace_start_record *start)
{
    start->pid = take_pid(&body);
    start->tid = take_pid(&body);
    return !body.overrun;
}

bool text_poke_record_parse(struct cursor body, struct text_poke_record *poke)
{
    poke->address = cursor_take_u64(&body);

    const uint16_t old_size = cursor_take_u16(&body);
    const uint16_t new_size = cursor_take_u16(&body);
    poke->old_bytes = cursor_take(&body, old_size);
    poke->new_bytes = cursor_take(&body, new_size);
    return !body.overrun;
}

uint64_t lost_record_count(struct cursor body)
{
    cursor_take_u64(&body); /* the event's id */
    return cursor_take_u64(&body);
}

uint64_t lost_samples_record_count(uint16_t misc, struct cursor body)
{
    return misc & MISC_LOST_SAMPLES_BPF ? 0 : cursor_take_u64(&body);
}

uint64_t hw_id_record_value(struct cursor body)
{
    return cursor_take_u64(&body);
}
