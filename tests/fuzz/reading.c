/* Opens fuzzed recordings, runs summary and dump on them, and checks the output. */
#include "tests/fuzz/fuzz.h"

#include "src/report/dump.h"
#include "src/report/summary/summary.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

const char *fuzz_file(const uint8_t *data, size_t size)
{
    static int fd;
    static char *path;

    if (!path) {
        fd = memfd_create("input", MFD_CLOEXEC);
        path = xasprintf("/proc/self/fd/%d", fd);
    }
    if (pwrite(fd, data, size, 0) != (ssize_t)size || ftruncate(fd, (off_t)size) != 0)
        abort();
    return path;
}

/* An output buffer that keeps only a hash of the text. */
struct digest {
    struct outbuf out;
    uint64_t hash;
};

static void digest_text(struct outbuf *out)
{
    for (size_t i = 0; i < out->used; i++) {
        const uint8_t byte = (uint8_t)out->bytes[i];

        if ((byte < ' ' && byte != '\n' && byte != '\t') || byte == 0x7f) {
            fprintf(stderr, "the output has the control character %#x\n", byte);
            abort();
        }
        ((struct digest *)out)->hash = ((struct digest *)out)->hash * 33 + byte;
    }
}

static void show_summary(struct recording *recording, struct sample_stats *samples,
                         struct outbuf *out)
{
    struct json json = json_document(out);
    struct summary summary;

    summary_make(&summary, recording, samples, SUMMARY_IN_FULL, (struct binary_places){0});
    summary_json(&summary, &json);
    json_close_object(&json);
    summary_text(&summary, &(struct summary_view){.utf8 = true}, out);
    summary_text(&summary, &(struct summary_view){.verbose = true}, out);
    summary_brief(&summary, out);
    summary_free(&summary);
}

static uint64_t read_all_ways(const char *path, const struct decoder *raw)
{
    enum { JSON_PACKETS = 100, OUT_SIZE = 64 * 1024 };
    struct sample_stats samples = {0};
    const struct reading_options options = {
        .raw = raw, .threads = 1, .with_sideband = true, .samples = sample_stats_visitor(&samples)};
    struct problems problems = {0};
    struct recording recording;
    struct digest digest = {0};

    outbuf_init_in_memory(&digest.out, OUT_SIZE, digest_text);
    if (recording_open(&recording, path, &options, &problems)) {
        show_summary(&recording, &samples, &digest.out);
        dump_recording(&recording, &(struct dump_options){.limit = UINT64_MAX, .with_info = true},
                       &digest.out);
        dump_recording(&recording, &(struct dump_options){.limit = JSON_PACKETS, .json = true},
                       &digest.out);
        recording_report(&recording, &problems);
    }
    recording_close(&recording);
    sample_stats_free(&samples);
    problems_free(&problems);
    outbuf_flush(&digest.out);
    outbuf_free(&digest.out);
    return digest.hash;
}

void fuzz_recording(const uint8_t *data, size_t size)
{
    read_all_ways(fuzz_file(data, size), NULL);
}

void fuzz_decoder(const char *family, const uint8_t *data, size_t size)
{
    const char *path = fuzz_file(data, size);
    const struct decoder *decoder = decoder_by_name(family);
    const uint64_t hash = read_all_ways(path, decoder);
    struct decoder slow = *decoder;

    slow.stats.scan = NULL;
    slow.packets.list = NULL;
    if ((decoder->stats.scan || decoder->packets.list) && read_all_ways(path, &slow) != hash) {
        fprintf(stderr, "the output differs without the fast paths\n");
        abort();
    }
}

static void write_binary(const uint8_t *data, size_t size)
{
    enum { BINARY_FD = 100 };
    const int fd = memfd_create("binary", MFD_CLOEXEC);

    if (write(fd, data, size) != (ssize_t)size || dup2(fd, BINARY_FD) < 0)
        abort();
    close(fd);
}

void fuzz_with_binary(const uint8_t *data, size_t size,
                      void (*read)(struct recording *recording, struct binaries *binaries,
                                   struct outbuf *out))
{
    enum { SIZE_BYTES = 2, OUT_SIZE = 64 * 1024 };
    const struct reading_options options = {.threads = 1, .with_sideband = true};
    struct problems problems = {0};
    struct recording recording;
    struct digest digest = {0};

    if (size < SIZE_BYTES)
        return;

    const size_t split = MIN(SIZE_BYTES + (size_t)decode_load_le(data, SIZE_BYTES), size);
    write_binary(data + SIZE_BYTES, split - SIZE_BYTES);
    if (recording_open(&recording, fuzz_file(data + split, size - split), &options, &problems)) {
        struct binaries *binaries = binaries_create(&recording, (struct binary_places){0});

        outbuf_init_in_memory(&digest.out, OUT_SIZE, digest_text);
        read(&recording, binaries, &digest.out);
        outbuf_flush(&digest.out);
        outbuf_free(&digest.out);
        binaries_free(binaries);
    }
    recording_close(&recording);
    problems_free(&problems);
}
