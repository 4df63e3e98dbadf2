/* Opens a small recording, and checks the order of its samples and of each stream's chunks. */
#include "pmu/base/text.h"
#include "src/trace/recording.h"

#include "tests/unit/unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

static void put_record(FILE *file, uint32_t type, const void *body, size_t size)
{
    const struct perf_event_header header = {type, 0, (uint16_t)(sizeof header + size)};

    fwrite(&header, sizeof header, 1, file);
    fwrite(body, size, 1, file);
}

/* `trace` has 8 bytes, including any padding. */
static void put_chunk(FILE *file, uint32_t cpu, uint64_t offset, const char *trace)
{
    const struct {
        uint64_t size, offset, reference;
        uint32_t idx, tid, cpu, reserved;
    } body = {8, offset, 0, cpu, UINT32_MAX, cpu, 0};

    put_record(file, RECORD_AUXTRACE, &body, sizeof body);
    fwrite(trace, body.size, 1, file);
}

/* Writes a file in perf's pipe format, and passes its samples to `samples` while opening it. */
static void open_example(struct recording *recording, struct sample_visitor samples)
{
    static char path[32];
    const struct perf_event_attr attr = {.size = sizeof attr, .sample_type = PERF_SAMPLE_IP};
    const uint64_t header[] = {PERF_FILE_MAGIC, PIPE_HEADER_SIZE};
    FILE *file = fdopen(memfd_create("recording", MFD_CLOEXEC), "w");
    struct problems problems = {0};

    assert_non_null(file);
    fwrite(header, sizeof header, 1, file);
    put_record(file, RECORD_ATTR, &attr, sizeof attr);
    put_record(file, PERF_RECORD_SAMPLE, &(uint64_t){0x10}, sizeof(uint64_t));
    put_chunk(file, 1, 0, "abcde\0\0");
    put_chunk(file, 0, 0, "01234567");
    put_record(file, PERF_RECORD_SAMPLE, &(uint64_t){0x20}, sizeof(uint64_t));
    put_chunk(file, 1, 5, "fghijklm");
    put_chunk(file, 1, 100, "stuvwxyz");
    assert_int_equal(fflush(file), 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    assert_true(
        recording_open(recording, path, &(struct reading_options){.samples = samples}, &problems));
    problems_free(&problems);
    fclose(file);
}

static void append_sample(void *text, const struct sample *sample, size_t event)
{
    text_join(text, " ", "%zu:%" PRIx64, event, sample->ip);
}

TEST(samples_can_be_read_again)
{
    AUTO_FREE char *text = NULL;
    const struct sample_visitor visitor = {&text, append_sample};
    struct recording recording;

    open_example(&recording, visitor);
    assert_string_equal(text, "0:10 0:20");
    assert_true(recording_each_sample(&recording, &visitor));
    assert_string_equal(text, "0:10 0:20 0:10 0:20");
    assert_int_equal(recording.sideband.record_counts[PERF_RECORD_SAMPLE], 2);
    assert_int_equal(recording_metadata(&recording)->events.count, 1);
    recording_close(&recording);
}

TEST(a_stream_is_read_in_order_with_its_gaps)
{
    AUTO_FREE char *text = NULL;
    struct recording recording;

    open_example(&recording, (struct sample_visitor){0});
    array_each (stream, &recording.index.streams) {
        text_join(&text, " ", "cpu%" PRId32, stream->key.cpu);
        for (uint32_t next = stream->first_chunk; next != NO_CHUNK;) {
            const struct chunk *chunk = &recording.index.chunks.items[next];
            char bytes[8];

            assert_true(chunk_read(&recording.input, chunk, 0, bytes, chunk->size));
            text_append(&text, "%s%.*s", chunk->continues ? "" : "|", (int)chunk->size, bytes);
            next = chunk->next;
        }
    }
    assert_string_equal(text, "cpu0|01234567 cpu1|abcdefghijklm|stuvwxyz");
    recording_close(&recording);
}

int main(void)
{
    const struct CMUnitTest recording[] = {
        cmocka_unit_test(samples_can_be_read_again),
        cmocka_unit_test(a_stream_is_read_in_order_with_its_gaps),
    };

    return cmocka_run_group_tests(recording, NULL, NULL);
}
