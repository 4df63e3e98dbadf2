#include "tests/fuzz/fuzz.h"

#include "src/report/dump.h"
#include "src/report/summary/summary.h"

#include <stdio.h>
#include <sys/mman.h>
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

/* All that was written, as a hash. */
struct digest {
    struct out out;
    uint64_t hash;
};

static void digest_text(struct out *out)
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

static void show_summary(struct recording *recording, struct out *out)
{
    struct summary summary;

    summary_make(&summary, recording, true);
    summary_json(&summary, out);
    summary_verdict(&summary, out);
    summary_facts(&summary, true, out);
    summary_content(&summary, false, out);
    summary_next_step(&summary, out);
    summary_free(&summary);
}

static uint64_t read_all_ways(const char *path, const struct decoder *raw)
{
    enum { JSON_PACKETS = 100, OUT_SIZE = 64 * 1024 };
    const struct reading_options options = {.raw = raw, .threads = 1, .with_sideband = true};
    struct problems problems = {0};
    struct recording recording;
    struct digest digest = {0};

    out_hold(&digest.out, OUT_SIZE, digest_text);
    if (recording_open(&recording, path, &options, &problems)) {
        show_summary(&recording, &digest.out);
        dump_recording(&recording, &(struct dump_options){.limit = UINT64_MAX, .with_info = true},
                       &digest.out);
        dump_recording(&recording, &(struct dump_options){.limit = JSON_PACKETS, .json = true},
                       &digest.out);
        recording_report(&recording, &problems);
    }
    recording_close(&recording);
    problems_free(&problems);
    out_flush(&digest.out);
    out_free(&digest.out);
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
    struct decoder plain = *decoder;

    plain.scan = NULL;
    plain.list = NULL;
    if ((decoder->scan || decoder->list) && read_all_ways(path, &plain) != hash) {
        fprintf(stderr, "the output differs without the bulk functions\n");
        abort();
    }
}
