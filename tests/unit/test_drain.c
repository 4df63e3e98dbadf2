/* The drain, between fake rings and a file in memory. */
#include "src/capture/perf/drain_threads.h"
#include "tests/unit/fake_ring.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { TID = 7, EVENT_ID = 9 };

static struct fixture {
    struct fake_ring data, aux;
    struct record_options options;
    struct planned_event trace;
    struct plan plan;
    struct perf_mmap map;
    struct evlist evlist;
    struct data_file file;
    struct drain drain;
    int event_fds[2]; /* a pipe whose reading end stands for the trace event */
    int file_fd;
    off_t read_position;
    unsigned enables, disables;
} t;

/* Replaces libc's function, to count the calls that start and stop the trace. */
int ioctl(__attribute__((unused)) int fd, unsigned long request, ...)
{
    t.enables += request == PERF_EVENT_IOC_ENABLE;
    t.disables += request == PERF_EVENT_IOC_DISABLE;
    return 0;
}

static int set_up(__attribute__((unused)) void **state)
{
    memset(&t, 0, sizeof t);
    assert_int_equal(pipe2(t.event_fds, O_NONBLOCK), 0);
    t.trace.attr.fields.sample_type = PERF_SAMPLE_IDENTIFIER;
    t.plan = (struct plan){
        .family = family_of("intel_pt"), .events = {&t.trace, 1}, .options = &t.options};
    t.map = (struct perf_mmap){.cpu = NO_CPU,
                               .tid = TID,
                               .data = fake_ring_map(&t.data),
                               .aux = fake_ring_map(&t.aux),
                               .fds = {t.event_fds, 1},
                               .trace_fds = {t.event_fds, 1},
                               .last_sample_id.id = EVENT_ID,
                               .reported_gap = UINT64_MAX};
    t.evlist = (struct evlist){.plan = &t.plan, .mmaps = {&t.map, 1}};
    t.file_fd = memfd_create("perf.data", 0);
    t.file.writer =
        writer_start_pipe(t.file_fd, &(written_event_list){0}, (struct writer_patience){0});
    t.file.processes = pid_set_make();
    t.read_position = lseek(t.file_fd, 0, SEEK_END);
    t.drain = (struct drain){.evlist = &t.evlist, .file = &t.file, .alarm = -1, .enabled = true};
    return 0;
}

static int tear_down(__attribute__((unused)) void **state)
{
    struct feature_sections sections = {0};

    writer_finish(t.file.writer, &sections, INDEX_NONE);
    feature_sections_free(&sections);
    pid_set_free(&t.file.processes);
    snapshot_state_free(&t.map.snapshots);
    free(t.drain.hw_ids.items);
    close(t.file_fd);
    close(t.event_fds[0]);
    close(t.event_fds[1]);
    return 0;
}

/* Each byte of trace is a function of its offset in the stream. */
static void produce_trace(size_t size)
{
    while (size--)
        fake_ring_write(&t.aux, &(uint8_t){(uint8_t)(t.aux.head % 251)}, 1);
}

static void read_file(void *to, size_t size)
{
    assert_int_equal(pread(t.file_fd, to, size, t.read_position), size);
    t.read_position += (off_t)size;
}

static void expect_padded_trace(uint64_t offset, uint64_t size, uint64_t zeros)
{
    struct auxtrace_record record;
    uint8_t bytes[FAKE_RING_SIZE];

    read_file(&record, sizeof record);
    assert_int_equal(record.offset, offset);
    assert_int_equal(record.size, (size + zeros + 7) / 8 * 8);
    assert_int_equal(record.tid, TID);
    read_file(bytes, record.size);
    for (uint64_t i = 0; i < record.size; i++)
        assert_int_equal(bytes[i], i < size ? (offset + i) % 251 : 0);
}

static void expect_trace(uint64_t offset, uint64_t size)
{
    expect_padded_trace(offset, size, 0);
}

static void expect_record(uint32_t type, const uint64_t *words, size_t size)
{
    struct perf_event_header header;
    uint64_t body[16];

    read_file(&header, sizeof header);
    assert_int_equal(header.type, type);
    assert_in_range(header.size - sizeof header, size, sizeof body);
    read_file(body, header.size - sizeof header);
    assert_memory_equal(body, words, size);
}

/* The next record in the file has this type, and its body starts with the given words. */
#define EXPECT(type, ...) \
    expect_record(type, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

static void expect_end(void)
{
    assert_int_equal(lseek(t.file_fd, 0, SEEK_END), t.read_position);
}

static void drain(void)
{
    drain_mmap(&t.drain, &t.map);
}

TEST(trace_precedes_its_records_wherever_the_rings_wrap)
{
    uint64_t seed = 1;

    for (int round = 0; round < 300; round++) {
        const uint64_t offset = t.aux.head, size = 1 + random_below(&seed, FAKE_RING_SIZE - 2);

        produce_trace(size);
        FAKE_RECORD(&t.data, PERF_RECORD_AUX, offset, size, 0, EVENT_ID);
        drain();
        expect_trace(offset, size);
        EXPECT(PERF_RECORD_AUX, offset, size, 0, EVENT_ID);
        assert_int_equal(t.aux.tail, t.aux.head);
    }
    expect_end();
    assert_int_equal(t.drain.gaps + t.disables, 0);
}

TEST(fixed_size_records_are_split_at_a_wrap_and_end_with_zeros)
{
    t.plan.family = family_of("intel_bts");
    t.aux.head = t.map.aux.position = FAKE_RING_SIZE - 40;
    produce_trace(40 + 48);
    drain();
    expect_padded_trace(FAKE_RING_SIZE - 40, 40, 24);
    expect_padded_trace(FAKE_RING_SIZE, 48, 24);
}

TEST(a_full_ring_is_reported_and_restarted)
{
    produce_trace(FAKE_RING_SIZE - 1);
    drain();
    expect_trace(0, FAKE_RING_SIZE - 1);
    EXPECT(PERF_RECORD_AUX, FAKE_RING_SIZE - 1, 0, PERF_AUX_FLAG_TRUNCATED);
    expect_end();
    assert_int_equal(t.disables, 1);
    assert_int_equal(t.enables, 1);
    drain();
    assert_int_equal(t.disables, 1);
    assert_int_equal(t.enables, 2); /* for a task that was forked during the restart */
}

TEST(a_truncated_aux_record_counts_as_one_gap)
{
    produce_trace(FAKE_RING_SIZE);
    FAKE_RECORD(&t.data, PERF_RECORD_AUX, 0, FAKE_RING_SIZE, PERF_AUX_FLAG_TRUNCATED, EVENT_ID);
    drain();
    expect_trace(0, FAKE_RING_SIZE);
    EXPECT(PERF_RECORD_AUX, 0, FAKE_RING_SIZE, PERF_AUX_FLAG_TRUNCATED);
    expect_end();
    assert_int_equal(t.drain.gaps, 1);
    assert_int_equal(t.enables, 1);
}

TEST(the_tail_is_published_in_whole_units)
{
    t.map.aux.tail_unit = 1024;
    produce_trace(1500);
    drain();
    assert_int_equal(t.aux.tail, 1024);
    produce_trace(1024 + FAKE_RING_SIZE - 1 - 1500); /* the kernel counts the ring as full */
    drain();
    expect_trace(0, 1500);
    expect_trace(1500, 1024 + FAKE_RING_SIZE - 1 - 1500);
    EXPECT(PERF_RECORD_AUX, 1024 + FAKE_RING_SIZE - 1, 0, PERF_AUX_FLAG_TRUNCATED);
    expect_end();
}

TEST(bytes_that_the_driver_has_overwritten_are_a_gap)
{
    produce_trace(FAKE_RING_SIZE + 300);
    drain();
    EXPECT(PERF_RECORD_AUX, 0, 0, PERF_AUX_FLAG_TRUNCATED);
    expect_trace(300, FAKE_RING_SIZE);
    EXPECT(PERF_RECORD_AUX, FAKE_RING_SIZE + 300, 0, PERF_AUX_FLAG_TRUNCATED);
    expect_end();
    assert_int_equal(t.enables, 1);
}

TEST(a_32_bit_kernels_counts_are_widened)
{
    for (uint64_t border = 1ULL << 31; border <= 1ULL << 33; border += 1ULL << 31) {
        t.aux.head = t.map.aux.position = t.map.aux_record_offset = border - 1000;
        for (uint64_t offset = t.aux.head; offset < border + 2000; offset += 800) {
            t.aux.head = offset;
            produce_trace(800);
            t.aux.head = (__u64)(int32_t)t.aux.head;
            FAKE_RECORD(&t.data, PERF_RECORD_AUX, (uint32_t)offset, 800, 0, EVENT_ID);
            drain();
            expect_trace(offset, 800);
            EXPECT(PERF_RECORD_AUX, offset, 800, 0, EVENT_ID);
        }
    }
    expect_end();
}

TEST(a_full_data_ring_restarts_the_trace)
{
    while (t.data.head < FAKE_RING_SIZE - 64)
        FAKE_RECORD(&t.data, PERF_RECORD_SAMPLE, EVENT_ID);
    drain();
    assert_int_equal(t.enables, 1);
}

TEST(a_disabled_or_one_shot_trace_is_not_restarted)
{
    t.drain.enabled = false;
    produce_trace(FAKE_RING_SIZE);
    drain();
    t.drain.enabled = true;
    t.plan.family = family_of("hisi_pmcu");
    produce_trace(FAKE_RING_SIZE);
    drain();
    assert_true(t.drain.ended_full);
    assert_int_equal(t.drain.gaps, 2);
    assert_int_equal(t.enables, 0);
}

TEST(loss_without_a_lost_record_is_added_at_the_end)
{
    const uint64_t read_format[] = {0, 0, 0, EVENT_ID, 12};

    assert_int_equal(write(t.event_fds[1], read_format, sizeof read_format), sizeof read_format);
    FAKE_RECORD(&t.data, PERF_RECORD_LOST, EVENT_ID, 5, EVENT_ID);
    drain_mmap_final(&t.drain, &t.map);
    EXPECT(PERF_RECORD_LOST, EVENT_ID, 5);
    EXPECT(PERF_RECORD_LOST, EVENT_ID, 7);
    assert_int_equal(t.drain.lost_records, 12);
}

TEST(a_snapshot_holds_back_aux_records_and_clips_the_oldest)
{
    t.plan.family = family_of("cs_etm");
    t.plan.context.mode = MODE_SNAPSHOT;
    t.plan.snapshot_size = 1024;
    produce_trace(2400);
    for (uint64_t end = 800; end <= 2400; end += 800)
        FAKE_RECORD(&t.data, PERF_RECORD_AUX, end, 800, PERF_AUX_FLAG_OVERWRITE, EVENT_ID);
    drain();
    expect_end();
    drain_snapshot(&t.drain, &t.map);
    expect_trace(2400 - 1024, 1024);
    EXPECT(PERF_RECORD_AUX, 1600, 224, PERF_AUX_FLAG_OVERWRITE);
    EXPECT(PERF_RECORD_AUX, 2400, 800, PERF_AUX_FLAG_OVERWRITE);
    expect_end();
}

TEST(the_next_file_gets_the_first_hw_id_and_the_new_processes)
{
    const uint64_t child = 42ULL << 32 | 42;

    t.plan.context.per_cpu = true;
    FAKE_RECORD(&t.data, PERF_RECORD_AUX_OUTPUT_HW_ID, 0x10, EVENT_ID);
    FAKE_RECORD(&t.data, PERF_RECORD_AUX_OUTPUT_HW_ID, 0x12, EVENT_ID);
    FAKE_RECORD(&t.data, PERF_RECORD_FORK, child, child, 0, EVENT_ID);
    drain();
    assert_true(pid_set_has(&t.file.processes, 42));
    t.read_position = lseek(t.file_fd, 0, SEEK_END);
    drain_synthesize_start(&t.drain, &t.map);
    EXPECT(PERF_RECORD_ITRACE_START, 0);
    EXPECT(PERF_RECORD_AUX_OUTPUT_HW_ID, 0x10);
    expect_end();
}

/* Wakes a drain thread, as the kernel does at the watermark, and waits for the thread's alarm. */
static void expect_alarm_after_wakeup(void)
{
    struct pollfd alarm = {.fd = eventfd(0, 0), .events = POLLIN};
    struct problems problems = {0};

    produce_trace(FAKE_RING_SIZE / 2);

    struct drain_threads *threads = drain_threads_start(&t.drain, alarm.fd, &problems);
    dup2(alarm.fd, t.event_fds[1]); /* closes the pipe, which wakes the thread exactly once */
    assert_int_equal(poll(&alarm, 1, 60000), 1);
    drain_threads_stop(threads);
    close(alarm.fd);
    assert_int_equal(t.aux.tail, FAKE_RING_SIZE / 2);
}

TEST(a_thread_raises_the_alarm_at_the_size_limit)
{
    t.options.max_size.value = 1024;
    expect_alarm_after_wakeup();
    expect_trace(0, FAKE_RING_SIZE / 2);
}

TEST(a_thread_raises_the_alarm_when_a_write_fails)
{
    dup2(t.event_fds[0], t.file_fd); /* not open for writing */
    expect_alarm_after_wakeup();
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(trace_precedes_its_records_wherever_the_rings_wrap),
        CASE(fixed_size_records_are_split_at_a_wrap_and_end_with_zeros),
        CASE(a_full_ring_is_reported_and_restarted),
        CASE(a_truncated_aux_record_counts_as_one_gap),
        CASE(the_tail_is_published_in_whole_units),
        CASE(bytes_that_the_driver_has_overwritten_are_a_gap),
        CASE(a_32_bit_kernels_counts_are_widened),
        CASE(a_full_data_ring_restarts_the_trace),
        CASE(a_disabled_or_one_shot_trace_is_not_restarted),
        CASE(loss_without_a_lost_record_is_added_at_the_end),
        CASE(a_snapshot_holds_back_aux_records_and_clips_the_oldest),
        CASE(the_next_file_gets_the_first_hw_id_and_the_new_processes),
        CASE(a_thread_raises_the_alarm_at_the_size_limit),
        CASE(a_thread_raises_the_alarm_when_a_write_fails),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
