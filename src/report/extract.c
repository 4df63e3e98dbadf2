#include "src/report/extract.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/trace/packets/segments.h"
#include "src/trace/streams.h"
#include "src/report/summary/verdict.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define GAPS_FILE "gaps.txt"

/* A stream has a second file if it has both frames and raw trace. */
struct target_file {
    size_t number; /* 1 + its index in `extracts`, or 0 */
    bool has_gap;  /* after what it has so far */
};

struct extraction {
    struct recording *recording;
    const char *folder;
    int folder_fd;
    struct problems *problems;
    extract_list extracts;
    struct target_file (*files)[2]; /* by stream, then by whether it is raw */
    struct window window;
    struct out gaps; /* its file is made for the first of them */
    uint64_t bytes_done;
};

static bool fail_to_write(const struct extraction *extraction, const char *name, int error)
{
    AUTO_FREE char *path = xasprintf("%s/%s", extraction->folder, name);

    return fail(extraction->problems, path,
                "cannot write it: %s. Make room, or name another folder", strerror(error));
}

/* A new file, so that no link leads the writing elsewhere. -1, with a problem, on failure. */
static int create(const struct extraction *extraction, const char *name)
{
    struct stat old, input;
    int fd = -1;

    if (fstatat(extraction->folder_fd, name, &old, 0) == 0 &&
        fstat(extraction->recording->input.fd, &input) == 0 && old.st_dev == input.st_dev &&
        old.st_ino == input.st_ino) {
        fail(extraction->problems, extraction->folder,
             "its %s is the recording itself. Name another folder", name);
        return -1;
    }
    if (unlinkat(extraction->folder_fd, name, 0) == 0 || errno == ENOENT)
        fd = openat(extraction->folder_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        fail_to_write(extraction, name, errno);
    return fd;
}

/* Closes the file. */
static bool write_out(const struct extraction *extraction, const char *name, int fd,
                      const void *bytes, size_t size)
{
    int error = fd < 0 ? errno : write_all(fd, bytes, size);

    if (fd >= 0 && close(fd) != 0 && !error)
        error = errno;
    return !error || fail_to_write(extraction, name, error);
}

static char *name_of(const struct recording *recording, const struct piece *piece)
{
    const struct chunk *chunk = piece->chunk;
    const struct stream *stream = &recording->streams.items[chunk->stream];
    char *name = chunk->owner.cpu >= 0   ? xasprintf("cpu%" PRId32, chunk->owner.cpu)
                 : chunk->owner.tid >= 0 ? xasprintf("thread%" PRId32, chunk->owner.tid)
                                         : xstrdup("trace");

    if (chunk->stream && compare_owners(stream[-1].owner, stream->owner) == 0)
        text_append(&name, "-%" PRIu32, chunk->buffer);
    if (piece->fragment.raw && recording->layout.queues.items[chunk->stream].has_frames)
        text_append(&name, "-raw");
    text_append(&name, ".bin");
    return name;
}

/* It makes the file for its first piece. NULL on failure. */
static struct extract *find_extract(struct extraction *extraction, struct target_file *file,
                                    const struct piece *piece)
{
    if (file->number)
        return &extraction->extracts.items[file->number - 1];

    struct extract *extract = array_push(&extraction->extracts);
    *extract = (struct extract){name_of(extraction->recording, piece), piece->chunk->stream,
                                piece->fragment.cpu, piece->fragment.raw, 0};
    file->number = extraction->extracts.count;

    const int fd = create(extraction, extract->name);
    return fd >= 0 && close(fd) == 0 ? extract : NULL;
}

static bool note_gap(struct extraction *extraction, const struct extract *extract)
{
    if (!extraction->gaps.bytes)
        out_init(&extraction->gaps, create(extraction, GAPS_FILE));
    out_line(&extraction->gaps, "%s %#" PRIx64, extract->name, extract->size);
    return extraction->gaps.fd >= 0;
}

/* Each file is opened anew for a piece, since there can be more than a process may have open. */
static bool append(struct extraction *extraction, struct extract *extract,
                   const struct piece *piece)
{
    const bool in_frames = piece->fragment.size && !piece->fragment.raw;
    const uint64_t end = piece->to - (in_frames ? piece->fragment.size % FRAME_SIZE : 0);
    struct input *input = chunk_input(extraction->recording, piece->chunk);

    for (uint64_t from = piece->from; from < end; from += INPUT_WINDOW) {
        const size_t size = MIN(end - from, INPUT_WINDOW);
        const uint8_t *bytes =
            input_load(input, &extraction->window, piece->chunk->stored.offset + from, size);

        if (!bytes || !write_out(extraction, extract->name,
                                 openat(extraction->folder_fd, extract->name,
                                        O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC),
                                 bytes, size))
            return false;
        extract->size += size;
    }
    return true;
}

static bool take_piece(struct extraction *extraction, const struct piece *piece)
{
    struct recording *recording = extraction->recording;
    struct target_file *file = &extraction->files[piece->chunk->stream][piece->fragment.raw];

    file->has_gap |= piece->opens_chunk && !piece->chunk->continues;
    if (!piece->skipped && piece->to > piece->from) {
        struct extract *extract = find_extract(extraction, file, piece);

        if (!extract || (file->has_gap && extract->size && !note_gap(extraction, extract)) ||
            !append(extraction, extract, piece))
            return false;
        file->has_gap = false;
    }
    file->has_gap |= piece->ends_at_gap;
    extraction->bytes_done += piece->to - piece->from;
    return recording_goes_on(recording, extraction->bytes_done, recording->aux_bytes);
}

static bool copy_trace(struct extraction *extraction)
{
    struct recording *recording = extraction->recording;
    struct cutter cutter = cutter_begin(recording, recording->decoder, 4 * MIB);
    struct out *gaps = &extraction->gaps;
    bool sound = true;

    for (struct piece piece; sound && cutter_next(&cutter, &piece);)
        sound = take_piece(extraction, &piece);
    cutter_end(&cutter);
    if (gaps->bytes && gaps->fd >= 0) {
        sound &= out_flush(gaps) || fail_to_write(extraction, GAPS_FILE, gaps->error);
        close(gaps->fd);
    }
    return sound;
}

static int compare_extracts(const void *left_extract, const void *right_extract)
{
    const struct extract *left = left_extract;
    const struct extract *right = right_extract;

    return compare_u64(2 * left->queue + left->raw, 2 * right->queue + right->raw);
}

static void write_setup(struct extraction *extraction, struct out *out)
{
    const struct recording *recording = extraction->recording;
    const struct decoder *decoder = recording->decoder;
    AUTO_FREE char *folder = quoted_path(extraction->folder);
    struct tool_setup setup = {0};
    bool sound = true;

    if (recording->session)
        decoder->fragments->describe(recording->session, &extraction->extracts, &setup);
    else if (decoder && decoder->describe)
        decoder->describe(&recording->facts, &extraction->extracts, &setup);
    else if (decoder && !decoder->fragments)
        setup.command =
            xasprintf("auxcap dump --raw %s %s", decoder->name, extraction->extracts.items[0].name);
    array_each (file, &setup.files) {
        const int fd = sound ? create(extraction, file->name) : -1;

        sound = fd >= 0 && write_out(extraction, file->name, fd, file->text, strlen(file->text));
        free(file->name);
        free(file->text);
    }
    if (sound && setup.command)
        out_line(out, "Next: cd %s && %s", folder, setup.command);
    free(setup.files.items);
    free(setup.command);
}

static void conclude_extraction(struct extraction *extraction, struct out *out)
{
    if (!extraction->extracts.count) {
        fail(extraction->problems, extraction->recording->input.name,
             "it holds no trace that a decoder could use. \"auxcap summary\" says why");
        return;
    }
    array_sort(&extraction->extracts, compare_extracts);
    array_each (extract, &extraction->extracts)
        out_line(out, "%s/%s: %s", extraction->folder, extract->name,
                 size_text(extract->size).text);
    if (extraction->gaps.bytes)
        out_line(out, "%s/" GAPS_FILE ": the offsets at which the trace is not continuous",
                 extraction->folder);
    else
        unlinkat(extraction->folder_fd, GAPS_FILE, 0); /* that of an earlier run would mislead */
    write_setup(extraction, out);
}

void extract_recording(struct recording *recording, const char *folder, struct out *out,
                       struct problems *problems)
{
    struct extraction extraction = {.recording = recording, .folder = folder, .problems = problems};

    if (!recording->aux_bytes) {
        conclude_extraction(&extraction, out);
        return;
    }
    extraction.folder_fd = mkdir(folder, 0777) == 0 || errno == EEXIST
                               ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                               : -1;
    if (extraction.folder_fd < 0) {
        fail(problems, folder, "cannot make this folder: %s. Name another", strerror(errno));
        return;
    }
    extraction.files = xcalloc(recording->streams.count, sizeof *extraction.files);
    if (copy_trace(&extraction))
        conclude_extraction(&extraction, out);
    array_each (extract, &extraction.extracts)
        free(extract->name);
    free(extraction.extracts.items);
    free(extraction.files);
    out_free(&extraction.gaps);
    window_free(&extraction.window);
    close(extraction.folder_fd);
}
