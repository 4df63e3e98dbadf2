/* The sideband that a flight recorder holds, against a model of the tasks and of a ring. */
#include "src/capture/backlog/ring_backlog.h"
#include "src/capture/backlog/task_backlog.h"
#include "src/perfdata/kernel_records.h"
#include "src/trace/maps.h"
#include "tests/unit/unit.h"

#include <sys/mman.h>

#define SAMPLE_TYPE (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
enum { PIDS = 12, SLOTS = 6, SLOT_SIZE = 0x10000, RING = 1 << 16 };

static struct buffer record;

static const struct perf_event_header *header_at(const struct buffer *records, size_t offset)
{
    return (const void *)(records->bytes + offset);
}

static struct cursor body_of(const struct perf_event_header *header)
{
    return (struct cursor){.bytes = (const uint8_t *)(header + 1), .left = header->size - 8U};
}

#define each_record(header, records)                                     \
    for (const struct perf_event_header *header = header_at(records, 0); \
         (const uint8_t *)header < (records)->bytes + (records)->size;   \
         header = (const void *)((const uint8_t *)header + header->size))

/* The body is the words, then `text` unless it is NULL. */
static const struct perf_event_header *make(struct perf_event_header kind, struct sample_id id,
                                            const char *text, const uint64_t *words, size_t size)
{
    record.size = 0;
    record_begin(&record, kind.type, kind.misc);
    buffer_put(&record, words, size);
    if (text)
        buffer_put_padded_text(&record, text, 8);
    sample_id_put(&record, SAMPLE_TYPE, &id);
    record_end(&record, 0);
    return header_at(&record, 0);
}

#define MAKE(type, misc, pid, time, text, ...)                                                \
    make((struct perf_event_header){type, misc, 0}, (struct sample_id){pid, pid, time, 1, 0}, \
         text, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

static uint64_t pair(int32_t low, int32_t high)
{
    return (uint64_t)high * (UINT64_C(1) << 32) + (uint32_t)low;
}

/* Each mapping has a file offset of its own, which is its time. 0 stands for no mapping. */
struct model {
    bool is_alive[PIDS];
    uint64_t offsets[PIDS][SLOTS];
};

static const struct perf_event_header *next_task_record(struct model *model, uint64_t time,
                                                        unsigned *seed)
{
    const int32_t pid = 1 + rand_r(seed) % (PIDS - 1);
    const int32_t parent = 1 + rand_r(seed) % (PIDS - 1);
    const int choice = rand_r(seed) % 10;
    const uint64_t slot = (uint64_t)rand_r(seed) % SLOTS;
    const bool was_alive = model->is_alive[pid];

    model->is_alive[pid] = true;
    if (!was_alive && model->is_alive[parent] && parent != pid) {
        memcpy(model->offsets[pid], model->offsets[parent], sizeof *model->offsets);
        return MAKE(PERF_RECORD_FORK, 0, parent, time, NULL, pair(pid, parent), pair(pid, parent),
                    time);
    }
    if (!was_alive || choice == 0) {
        memset(model->offsets[pid], 0, sizeof *model->offsets);
        return MAKE(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, pid, time, "name",
                    pair(pid, pid));
    }
    /* Process 1 lives as long as the recording, as a server does. */
    if (choice < 4 && pid != 1) {
        model->is_alive[pid] = false;
        return MAKE(PERF_RECORD_EXIT, 0, pid, time, NULL, pair(pid, pid), pair(pid, pid), time);
    }
    model->offsets[pid][slot] = time;
    return MAKE(PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, pid, time, "/program", pair(pid, pid),
                (slot + 1) * SLOT_SIZE, SLOT_SIZE, time, 0, 0, 0, PROT_EXEC);
}

static void assert_maps_match(const struct buffer *file, const struct model *model, uint64_t time)
{
    struct maps maps = {0};

    each_record(header, file)
    {
        const struct record read = {
            .type = header->type, .misc = header->misc, .body = body_of(header)};

        maps_add_record(&maps, &read, sample_id_parse(read.body, SAMPLE_TYPE).time);
    }
    maps_finish(&maps, &(struct metadata){0});
    for (int32_t pid = 1; pid < PIDS; pid++) {
        for (uint64_t slot = 0; model->is_alive[pid] && slot < SLOTS; slot++) {
            const struct mapping *found =
                maps_find(&maps, pid, (struct time_range){time, time}, (slot + 1) * SLOT_SIZE)
                    .mapping;

            if (model->offsets[pid][slot])
                assert_int_equal(found ? found->offset : 0, model->offsets[pid][slot]);
        }
    }
    maps_free(&maps);
}

TEST(the_stored_records_give_the_right_maps_from_the_horizon_on)
{
    for (unsigned run = 0, seed = 1; run < 40; run++) {
        struct task_backlog backlog;
        struct model model = {0};
        struct buffer file = {0};
        uint64_t time = 0;

        task_backlog_init(&backlog, SAMPLE_TYPE, true);
        for (unsigned snapshot = 0; snapshot < 5; snapshot++) {
            const bool is_new_file = !snapshot || run % 2;
            const uint64_t horizon = time + 1 + (uint64_t)rand_r(&seed) % 300;
            const uint64_t end = horizon + (uint64_t)rand_r(&seed) % 30;
            struct model at_horizon = model;

            while (time < end) {
                const struct perf_event_header *header = next_task_record(&model, ++time, &seed);

                assert_true(task_backlog_add(&backlog, header, body_of(header)));
                at_horizon = time == horizon ? model : at_horizon;
            }
            task_backlog_advance(&backlog, horizon);
            file.size = is_new_file ? 0 : file.size;
            task_backlog_store(&backlog, is_new_file, &file);
            assert_maps_match(&file, &at_horizon, horizon);
            assert_maps_match(&file, &model, end);

            const size_t size = file.size;
            task_backlog_store(&backlog, false, &file);
            assert_int_equal(file.size, size);
        }
        buffer_free(&file);
        task_backlog_free(&backlog);
    }
}

TEST(task_records_stay_within_their_limit_without_a_horizon)
{
    struct task_backlog backlog;
    struct model model = {0};
    struct buffer file = {0};
    unsigned seed = 2;
    enum { RECORDS = 100000 };

    task_backlog_init(&backlog, SAMPLE_TYPE, true);
    for (uint64_t time = 1; time <= RECORDS; time++) {
        const struct perf_event_header *header = next_task_record(&model, time, &seed);

        task_backlog_add(&backlog, header, body_of(header));
    }
    task_backlog_store(&backlog, true, &file);
    assert_in_range(file.size, TASK_BACKLOG_LIMIT / 2, TASK_BACKLOG_LIMIT + 64 * KIB);
    assert_in_range(task_backlog_advance(&backlog, 0), RECORDS / 2, RECORDS);
    assert_maps_match(&file, &model, RECORDS);
    buffer_free(&file);
    task_backlog_free(&backlog);
}

TEST(a_jit_compilers_mappings_do_not_pile_up)
{
    struct task_backlog backlog;
    struct buffer file = {0};
    size_t files = 0, count = 0;

    task_backlog_init(&backlog, SAMPLE_TYPE, true);
    for (uint64_t time = 1; time <= 30000; time++) {
        const struct perf_event_header *header =
            MAKE(PERF_RECORD_MMAP2, 0, 1, time, time == 1 ? "/program" : "//anon", pair(1, 1),
                 time * SLOT_SIZE, SLOT_SIZE, 0, 0, 0, 0, PROT_EXEC);

        task_backlog_add(&backlog, header, body_of(header));
    }
    task_backlog_advance(&backlog, UINT64_MAX);
    task_backlog_store(&backlog, true, &file);
    each_record(header, &file)
    {
        files += memmem(header, header->size, "/program", 8) != NULL;
        count++;
    }
    assert_int_equal(files, 1);
    assert_in_range(count, 2048, 4100);
    buffer_free(&file);
    task_backlog_free(&backlog);
}

static void add(struct ring_backlog *backlog, const struct perf_event_header *header)
{
    assert_true(ring_backlog_add(backlog, header, body_of(header)));
}

/* Thread N runs at time 10 * N, and fills `bytes` of the ring. */
static void run_slices(struct ring_backlog *backlog, int32_t count, uint64_t bytes)
{
    for (int32_t slice = 1; slice <= count; slice++) {
        const uint64_t time = 10 * (uint64_t)slice;

        add(backlog, MAKE(PERF_RECORD_SWITCH, 0, slice, time, NULL));
        add(backlog, MAKE(PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT, slice, time + 1, NULL));
        add(backlog, MAKE(PERF_RECORD_AUX, 0, slice, time + 2, NULL, (uint64_t)slice * bytes % RING,
                          RING, PERF_AUX_FLAG_OVERWRITE));
    }
}

/* Returns the sample_id of the first record that a new file gets, which must be a switch-in. */
static struct sample_id first_stored(struct ring_backlog *backlog)
{
    struct buffer file = {0};

    ring_backlog_store(backlog, true, &file);
    assert_in_range(file.size, 1, MIB + KIB);
    assert_int_not_equal(header_at(&file, 0)->type, PERF_RECORD_AUX);
    assert_int_equal(header_at(&file, 0)->misc, 0);

    const struct sample_id id = sample_id_parse(body_of(header_at(&file, 0)), SAMPLE_TYPE);
    buffer_free(&file);
    return id;
}

TEST(switches_are_kept_for_as_long_as_the_ring_has_their_trace)
{
    enum { BYTES = 1024, HELD = RING / BYTES };

    for (int32_t count = 1000; count < 1000 + HELD; count++) {
        struct ring_backlog backlog = {.spec = {SAMPLE_TYPE, RING, RING}};

        run_slices(&backlog, count, BYTES);
        assert_in_range(count - first_stored(&backlog).tid + 1, HELD, HELD + HELD / 4 + 1);
        assert_false(backlog.has_cut);
        ring_backlog_free(&backlog);
    }
}

TEST(trace_is_given_up_with_its_switches_at_the_limit)
{
    struct ring_backlog backlog = {.spec = {SAMPLE_TYPE, RING, RING}};

    run_slices(&backlog, 30000, 1);
    assert_true(backlog.has_cut);
    assert_int_equal(backlog.cut_head, first_stored(&backlog).tid - 1);
    ring_backlog_free(&backlog);
}

TEST(trace_is_given_up_with_its_maps)
{
    struct ring_backlog backlog = {.spec = {SAMPLE_TYPE, RING, RING}};

    run_slices(&backlog, 20, 100);
    ring_backlog_cut_before(&backlog, 75);
    assert_true(backlog.has_cut);
    assert_int_equal(backlog.cut_head, 700);
    assert_int_equal(first_stored(&backlog).tid, 8);
    ring_backlog_free(&backlog);
}

TEST(the_running_thread_outlasts_a_snapshot)
{
    struct ring_backlog backlog = {.spec = {SAMPLE_TYPE, RING, RING}};

    run_slices(&backlog, 3, 100);
    add(&backlog, MAKE(PERF_RECORD_SWITCH, 0, 4, 40, NULL));
    add(&backlog, MAKE(PERF_RECORD_AUX, 0, 4, 41, NULL, 400, RING, PERF_AUX_FLAG_OVERWRITE));
    ring_backlog_keep(&backlog, 0);
    assert_int_equal(first_stored(&backlog).tid, 4);
    ring_backlog_free(&backlog);
}

TEST(a_trace_that_never_stops_has_no_thread_where_its_switches_were_dropped)
{
    struct ring_backlog backlog = {.spec = {SAMPLE_TYPE, RING, RING}};

    for (int32_t slice = 1; slice < 100000; slice++)
        add(&backlog, MAKE(PERF_RECORD_SWITCH_CPU_WIDE, 0, slice, (uint64_t)slice, NULL, 0));
    assert_int_equal(first_stored(&backlog).tid, -1);
    ring_backlog_free(&backlog);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_stored_records_give_the_right_maps_from_the_horizon_on),
        cmocka_unit_test(task_records_stay_within_their_limit_without_a_horizon),
        cmocka_unit_test(a_jit_compilers_mappings_do_not_pile_up),
        cmocka_unit_test(switches_are_kept_for_as_long_as_the_ring_has_their_trace),
        cmocka_unit_test(trace_is_given_up_with_its_switches_at_the_limit),
        cmocka_unit_test(trace_is_given_up_with_its_maps),
        cmocka_unit_test(the_running_thread_outlasts_a_snapshot),
        cmocka_unit_test(a_trace_that_never_stops_has_no_thread_where_its_switches_were_dropped),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
