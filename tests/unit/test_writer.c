/* The writer under several threads, read back while they run and afterwards. */
#include "src/perfdata/reader.h"
#include "src/perfdata/writer.h"

#include "tests/unit/unit.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    THREADS = 4,
    CHUNKS_PER_THREAD = 400,
    LARGEST_CHUNK = 9000,
};

struct fixture {
    FILE *file;
    char path[32];
    struct writer *writer;
    uint32_t next_thread;
};

/* A slow disk: the linker sends the writer's calls here, and one of them waits to be released. */
static struct {
    off_t offset; /* -1 for none */
    sem_t reached;
    sem_t released;
} stall = {.offset = -1};

ssize_t real_pwritev(int fd, const struct iovec *parts, int count,
                     off_t offset) __asm__("__real_pwritev64");
ssize_t slow_pwritev(int fd, const struct iovec *parts, int count,
                     off_t offset) __asm__("__wrap_pwritev64");

ssize_t slow_pwritev(int fd, const struct iovec *parts, int count, off_t offset)
{
    if (__sync_bool_compare_and_swap(&stall.offset, offset, -1)) {
        sem_post(&stall.reached);
        sem_wait(&stall.released);
    }
    return real_pwritev(fd, parts, count, offset);
}

static void start_file(struct fixture *fixture)
{
    struct written_event event = {.attr.fields.size = ATTR_SIZE_WITHOUT_CONFIG3, .name = "test"};

    *fixture = (struct fixture){.file = tmpfile()};
    snprintf(fixture->path, sizeof fixture->path, "/proc/self/fd/%d", fileno(fixture->file));
    fixture->writer = writer_start(fileno(fixture->file), &(written_event_list){&event, 1});
}

/* Every byte is a function of its buffer and its place in the stream, and none is 0. */
static uint8_t byte_at(uint32_t buffer, uint64_t offset)
{
    return (uint8_t)(1 + (offset * 7 + buffer) % 255);
}

static void *feed(void *argument)
{
    struct fixture *fixture = argument;
    struct auxtrace_record record = {
        .buffer = __atomic_fetch_add(&fixture->next_thread, 1, __ATOMIC_RELAXED)};
    uint64_t seed = record.buffer;
    uint8_t bytes[LARGEST_CHUNK];

    for (int i = 0; i < CHUNKS_PER_THREAD; i++) {
        const size_t size = 1 + random_below(&seed, LARGEST_CHUNK);
        const size_t wrap = random_below(&seed, size + 1);

        for (size_t at = 0; at < size; at++)
            bytes[at] = byte_at(record.buffer, record.offset + at);
        record.reference = size;
        writer_append_trace(fixture->writer, record,
                            (struct span){{{bytes, wrap}, {bytes + wrap, size - wrap}}});
        writer_checkpoint(fixture->writer);
        record.offset += size;
    }
    return NULL;
}

static void check_chunk(struct input *input, const struct record *record, uint64_t *positions)
{
    struct cursor body = record->body;
    const uint64_t stored = cursor_take_u64(&body);
    const uint64_t offset = cursor_take_u64(&body);
    const uint64_t size = cursor_take_u64(&body);
    const uint32_t buffer = cursor_take_u32(&body);
    uint8_t bytes[LARGEST_CHUNK + RECORD_ALIGNMENT];
    size_t wrong = 0;

    assert_int_equal(record->type, RECORD_AUXTRACE);
    assert_int_equal(stored, (size + 7) / 8 * 8);
    assert_int_equal(offset, positions[buffer]);
    assert_true(input_read(input, record->payload.offset, bytes, stored));
    for (size_t at = 0; at < stored; at++)
        wrong += bytes[at] != (at < size ? byte_at(buffer, offset + at) : 0);
    assert_int_equal(wrong, 0);
    positions[buffer] += size;
}

/* Checks all that the header claims, and returns the number of chunks. */
static size_t check_file(const struct fixture *fixture)
{
    struct problems problems = {0};
    struct input input;
    struct reader reader;
    uint64_t positions[THREADS] = {0};
    size_t count = 0;

    assert_true(input_open(&input, fixture->path, &problems));
    assert_true(reader_open(&reader, &input, &problems));
    for (struct record record; reader_next(&reader, &record); count++)
        check_chunk(&input, &record, positions);
    assert_int_equal(reader.ending, FILE_COMPLETE);
    reader_close(&reader);
    input_close(&input);
    return count;
}

TEST(threads_never_expose_a_hole)
{
    struct feature_sections sections = {0};
    struct fixture fixture;
    pthread_t threads[THREADS - 1];

    start_file(&fixture);
    /* So that the reader, which notes the size once, is not overtaken by the header. */
    assert_int_equal(ftruncate(fileno(fixture.file), 1 << 25), 0);
    feed(&fixture);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, feed, &fixture), 0);
    while (check_file(&fixture) < THREADS * CHUNKS_PER_THREAD)
        writer_checkpoint(fixture.writer);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);

    assert_int_equal(writer_finish(fixture.writer, &sections, INDEX_USEFUL), 0);
    assert_int_equal(sections.bodies[FEATURE_AUXTRACE].size, 8 + 16 * THREADS * CHUNKS_PER_THREAD);
    assert_int_equal(check_file(&fixture), THREADS * CHUNKS_PER_THREAD);
    feature_sections_free(&sections);
    fclose(fixture.file);
}

/* One thread's write hangs while another does all its work. */
static void assert_no_wait_for_a_stall(bool in_header)
{
    enum { HANG_LIMIT_S = 60 };
    struct feature_sections sections = {0};
    struct fixture fixture;
    pthread_t slow;

    start_file(&fixture);
    feed(&fixture);
    sem_init(&stall.reached, 0, 0);
    sem_init(&stall.released, 0, 0);
    stall.offset = in_header ? 0 : lseek(fileno(fixture.file), 0, SEEK_END);
    assert_int_equal(pthread_create(&slow, NULL, feed, &fixture), 0);
    sem_wait(&stall.reached);
    alarm(HANG_LIMIT_S);
    feed(&fixture);
    alarm(0);
    assert_int_equal(check_file(&fixture), CHUNKS_PER_THREAD);

    sem_post(&stall.released);
    pthread_join(slow, NULL);
    assert_int_equal(writer_finish(fixture.writer, &sections, INDEX_NONE), 0);
    assert_int_equal(check_file(&fixture), 3 * CHUNKS_PER_THREAD);
    fclose(fixture.file);
}

TEST(a_slow_write_holds_up_no_other_thread)
{
    assert_no_wait_for_a_stall(false);
    assert_no_wait_for_a_stall(true);
}

TEST(a_failed_write_leaves_what_was_intact)
{
    struct feature_sections sections = {0};
    struct fixture fixture;
    struct rlimit original;

    start_file(&fixture);
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &original);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100000, original.rlim_max});
    feed(&fixture);

    const int error = writer_finish(fixture.writer, &sections, INDEX_USEFUL);
    setrlimit(RLIMIT_FSIZE, &original);
    assert_int_equal(error, EFBIG);
    assert_in_range(check_file(&fixture), 10, 40);
    feature_sections_free(&sections);
    fclose(fixture.file);
}

int main(void)
{
    const struct CMUnitTest writer[] = {
        cmocka_unit_test(threads_never_expose_a_hole),
        cmocka_unit_test(a_slow_write_holds_up_no_other_thread),
        cmocka_unit_test(a_failed_write_leaves_what_was_intact),
    };

    return cmocka_run_group_tests(writer, NULL, NULL);
}
