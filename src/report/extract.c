/* Copies each stream's trace to a file of its own, and lists the gaps in gaps.txt. */
#include "src/report/extract.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/report/extract_folder.h"
#include "src/trace/packets/segments.h"
#include "src/util/shell_quote.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#define GAPS_FILE "gaps.txt"

/* The state of one output file. A stream with both formatted and raw trace has two files. */
struct output_state {
    size_t number; /* 1 + the index in `raw_files`, or 0 before the file is created */
    bool has_gap;  /* a gap follows the bytes that have been written */
};

struct extraction {
    struct recording *recording;
    struct extract_folder folder;
    raw_file_list raw_files;
    struct output_state (*files)[2]; /* indexed by stream, then by fragment.raw */
    uint8_t *bytes;                  /* a read buffer of INPUT_WINDOW bytes */
    struct outbuf gaps;              /* GAPS_FILE, which is created at the first gap */
    uint64_t bytes_done;
};

/* Writes the bytes and closes `fd`, which is -1 if a problem has been added already. */
static bool write_out(const struct extraction *extraction, const char *name, int fd,
                      const void *bytes, size_t size)
{
    if (fd < 0)
        return false;

    int error = file_write_all(fd, bytes, size);
    if (close(fd) != 0 && !error)
        error = errno;
    return !error || extract_folder_fail(&extraction->folder, name, error);
}

static char *name_of(const struct recording *recording, const struct segment *segment)
{
    const struct chunk *chunk = segment->chunk;
    const struct stream *stream = &recording->index.streams.items[chunk->stream];
    char *name = chunk->key.cpu >= 0   ? xasprintf("cpu%" PRId32, chunk->key.cpu)
                 : chunk->key.tid >= 0 ? xasprintf("thread%" PRId32, chunk->key.tid)
                                       : xstrdup("trace");

    if (chunk->stream && stream_key_compare(stream[-1].key, stream->key) == 0)
        text_append(&name, "-%" PRIu32, chunk->buffer);
    if (segment->fragment.raw && recording->index.layout.queues.items[chunk->stream].has_frames)
        text_append(&name, "-raw");
    text_append(&name, ".bin");
    return name;
}

/* Creates the file for its first segment. Returns NULL on failure. */
static struct raw_file *find_raw_file(struct extraction *extraction, struct output_state *file,
                                      const struct segment *segment)
{
    if (file->number)
        return &extraction->raw_files.items[file->number - 1];

    struct raw_file *raw_file = array_push(&extraction->raw_files);
    *raw_file = (struct raw_file){name_of(extraction->recording, segment), segment->chunk->stream,
                                  segment->fragment.cpu, segment->fragment.raw, 0};
    file->number = extraction->raw_files.count;

    const int fd = extract_folder_create(&extraction->folder, raw_file->name);
    return fd >= 0 && close(fd) == 0 ? raw_file : NULL;
}

static bool write_gap(struct extraction *extraction, const struct raw_file *raw_file)
{
    if (!extraction->gaps.bytes)
        outbuf_init(&extraction->gaps, extract_folder_create(&extraction->folder, GAPS_FILE));
    outbuf_line(&extraction->gaps, "%s %#" PRIx64, raw_file->name, raw_file->size);
    return extraction->gaps.fd >= 0;
}

/*
 * The file is reopened for each write, since there can be more streams than RLIMIT_NOFILE allows.
 */
static bool append(struct extraction *extraction, struct raw_file *raw_file,
                   const struct segment *segment)
{
    const bool in_frames = segment->fragment.size && !segment->fragment.raw;
    const uint64_t end =
        segment->to - (in_frames ? segment->fragment.size % FRAGMENT_FRAME_SIZE : 0);
    uint8_t *bytes = extraction->bytes;

    for (uint64_t from = segment->from; from < end; from += INPUT_WINDOW) {
        const size_t size = (size_t)MIN(end - from, INPUT_WINDOW);

        if (!chunk_read(&extraction->recording->input, segment->chunk, from, bytes, size) ||
            !write_out(extraction, raw_file->name,
                       extract_folder_reopen(&extraction->folder, raw_file->name), bytes, size))
            return false;
        raw_file->size += size;
    }
    return true;
}

static bool copy_segment(struct extraction *extraction, const struct segment *segment)
{
    struct recording *recording = extraction->recording;
    struct output_state *file = &extraction->files[segment->chunk->stream][segment->fragment.raw];

    file->has_gap |= segment->opens_chunk && !segment->chunk->continues;
    if (!segment->skipped && segment->to > segment->from) {
        struct raw_file *raw_file = find_raw_file(extraction, file, segment);

        if (!raw_file || (file->has_gap && raw_file->size && !write_gap(extraction, raw_file)) ||
            !append(extraction, raw_file, segment))
            return false;
        file->has_gap = false;
    }
    file->has_gap |= segment->ends_at_gap;
    extraction->bytes_done += segment->to - segment->from;
    return recording_goes_on(recording, extraction->bytes_done, recording->index.aux_bytes);
}

static bool copy_trace(struct extraction *extraction)
{
    struct recording *recording = extraction->recording;
    struct splitter splitter = splitter_begin(recording, recording->decoder, 4 * MIB);
    struct outbuf *gaps = &extraction->gaps;
    bool ok = true;

    for (struct segment segment; ok && splitter_next(&splitter, &segment);)
        ok = copy_segment(extraction, &segment);
    splitter_end(&splitter);
    if (gaps->bytes && gaps->fd >= 0) {
        ok &=
            outbuf_flush(gaps) || extract_folder_fail(&extraction->folder, GAPS_FILE, gaps->error);
        close(gaps->fd);
    }
    return ok;
}

static int compare_raw_files(const void *left_file, const void *right_file)
{
    const struct raw_file *left = left_file;
    const struct raw_file *right = right_file;

    return compare_u64(2 * left->queue + left->raw, 2 * right->queue + right->raw);
}

/* Sets `command` to the command that lists the first file, or to NULL. The caller frees it. */
static bool write_setup(struct extraction *extraction, char **command)
{
    const struct recording *recording = extraction->recording;
    const struct decoder *decoder = recording->decoder;
    struct tool_setup setup = {0};
    bool ok = true;

    if (decoder && decoder->exports.add_setup)
        decoder->exports.add_setup(&recording->info, recording->session, &extraction->raw_files,
                                   &setup);
    else if (decoder && !decoder->fragments)
        setup.command = xasprintf("auxcap dump --raw %s %s", decoder->name,
                                  extraction->raw_files.items[0].name);
    array_each (file, &setup.files) {
        ok = ok && write_out(extraction, file->name,
                             extract_folder_create(&extraction->folder, file->name), file->text,
                             strlen(file->text));
        free(file->name);
        free(file->text);
    }
    free(setup.files.items);
    *command = setup.command;
    return ok;
}

static bool fail_for_lack_of_trace(const struct recording *recording, struct problems *problems)
{
    return problem_fail(problems, recording->input.file.name,
                        "it holds no trace that a decoder could use. \"auxcap summary\" says why");
}

static bool write_files(struct extraction *extraction, char **command)
{
    if (!copy_trace(extraction))
        return false;
    if (!extraction->raw_files.count)
        return fail_for_lack_of_trace(extraction->recording, extraction->folder.problems);
    array_sort(&extraction->raw_files, compare_raw_files);
    return write_setup(extraction, command);
}

static void list_files(const struct extraction *extraction, struct outbuf *out)
{
    const char *folder = extraction->folder.path;

    array_each (raw_file, &extraction->raw_files)
        outbuf_line(out, "%s/%s: %s", folder, raw_file->name,
                    number_size_text(raw_file->size).text);
    if (extraction->gaps.bytes)
        outbuf_line(out, "%s/" GAPS_FILE ": the offsets at which the trace is not continuous",
                    folder);
}

void extract_recording(struct recording *recording, const char *folder, struct outbuf *out,
                       struct problems *problems)
{
    struct extraction extraction = {.recording = recording};
    AUTO_FREE char *quoted_folder = shell_quote_path(folder);
    AUTO_FREE char *command = NULL;

    if (!recording->index.aux_bytes) {
        fail_for_lack_of_trace(recording, problems);
        return;
    }
    extraction.files = xcalloc(recording->index.streams.count, sizeof *extraction.files);
    extraction.bytes = xreallocarray(NULL, INPUT_WINDOW, 1);

    const bool ok =
        extract_folder_open(&extraction.folder, folder, recording->input.file.fd, problems) &&
        write_files(&extraction, &command);
    if (ok)
        list_files(&extraction, out);
    extract_folder_close(&extraction.folder, ok, out);
    if (ok && command)
        outbuf_line(out, "Next: cd %s && %s", quoted_folder, command);
    array_each (raw_file, &extraction.raw_files)
        free(raw_file->name);
    free(extraction.raw_files.items);
    free(extraction.files);
    outbuf_free(&extraction.gaps);
    free(extraction.bytes);
}
