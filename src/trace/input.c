/* Reads the records of a perf.data file or directory, and decompresses those that zstd packs. */
#include "src/trace/input.h"

#include "pmu/base/file.h"
#include "pmu/base/text.h"
#include "src/perfdata/decompress.h"
#include "src/symbols/buildid_cache.h"

#include <inttypes.h>
#include <libgen.h>

enum { RECORDS_PER_PROGRESS_CALL = 4096 };

struct record_loop {
    const char *data_path;
    const struct record_visitor *visitor;
    struct problems *problems;
    bool lacks_compressed;
    uint64_t cut_parts;
};

/* A recording in the home directory lies beside the user's own cache, which perf finds anyway. */
static char *find_archived_code(const char *path)
{
    AUTO_FREE char *copy = xstrdup(path);
    AUTO_FREE char *cache = xasprintf("%s/" ARCHIVED_CODE_NAME, dirname(copy));
    AUTO_FREE char *index = xasprintf("%s/.build-id", cache);
    AUTO_FREE char *own_cache = buildid_cache_folder();

    return file_is_directory(index) && !(own_cache && file_is_same(cache, own_cache))
               ? xstrdup(cache)
               : NULL;
}

bool recording_input_open(struct recording_input *input, const char *path, const int *fd,
                          struct problems *problems)
{
    AUTO_FREE char *data = xasprintf("%s/data", path);
    AUTO_FREE char *kallsyms = xasprintf("%s/kcore_dir/kallsyms", path);

    *input = (struct recording_input){.path = path, .spool = {.fd = -1}};
    if (!streq(path, "-") && file_is_regular(data)) {
        input->data_path = xstrdup(data);
        input->kallsyms = file_is_regular(kallsyms) ? xstrdup(kallsyms) : NULL;
    }
    input->archived_code = streq(path, "-") ? NULL : find_archived_code(path);
    return fd ? input_open_descriptor(&input->file, input->data_path ?: path, *fd, problems)
              : input_open(&input->file, input->data_path ?: path, problems);
}

void recording_input_close(struct recording_input *input)
{
    reader_close(&input->reader);
    input_close(&input->file);
    input_close(&input->spool);
    free(input->data_path);
    free(input->kallsyms);
    free(input->archived_code);
}

static void visit_compressed(const struct record_visitor *visitor,
                             struct decompressor *decompressor, const struct record *compressed)
{
    if (decompressor->fault)
        return;
    decompressor_feed(decompressor, compressed);
    for (struct record record; decompressor_next(decompressor, &record);)
        visitor->record(visitor->context, &record, false);
}

static bool visit_records(struct record_loop *loop, struct reader *reader, bool is_main_file)
{
    const struct record_visitor *visitor = loop->visitor;
    struct decompressor decompressor = {0};
    struct record record;
    bool proceed = true;

    for (uint64_t count = 1; proceed && reader_next(reader, &record); count++) {
        const bool is_compressed =
            record.type == RECORD_COMPRESSED || record.type == RECORD_COMPRESSED2;

        visitor->record(visitor->context, &record, is_main_file);
        if (is_compressed)
            visit_compressed(visitor, &decompressor, &record);
        if (visitor->on_progress && (is_compressed || count % RECORDS_PER_PROGRESS_CALL == 0))
            proceed = visitor->on_progress(record.offset, reader->input->size);
    }
    decompressor_close(&decompressor);
    if (decompressor.fault && proceed) {
        loop->lacks_compressed = true;
        problem_warning(loop->problems, IN_FILE(reader->input->name), NULL,
                        "its compressed records from byte %" PRIu64 " on are not counted: %s",
                        decompressor.offset, decompressor.fault);
    }
    return proceed;
}

static bool visit_part(struct record_loop *loop, const struct reader *main_reader, const char *path)
{
    struct input part;

    if (!input_open(&part, path, loop->problems))
        return false;

    struct reader reader = reader_of_part(main_reader, &part);
    const bool proceed = visit_records(loop, &reader, false);
    if (reader.ending != FILE_COMPLETE) {
        loop->cut_parts++;
        problem_warning(loop->problems, IN_FILE(path), NULL,
                        "this file is incomplete. It is intact up to byte %" PRIu64,
                        reader.ends_at);
    }
    reader_close(&reader);
    input_close(&part);
    return proceed;
}

static bool visit_files(struct record_loop *loop, struct reader *reader, struct input *file)
{
    if (!reader_open(reader, file, loop->problems) || !visit_records(loop, reader, true))
        return false;

    /* `perf record --threads` writes a file data.N for each of its threads. */
    for (unsigned number = 0; loop->data_path; number++) {
        AUTO_FREE char *path = xasprintf("%s.%u", loop->data_path, number);

        if (!file_is_regular(path))
            break;
        if (!visit_part(loop, reader, path))
            return false;
    }
    return true;
}

bool recording_input_read(struct recording_input *input, const struct record_visitor *visitor,
                          struct problems *problems)
{
    struct record_loop loop = {input->data_path, visitor, .problems = problems};
    const bool finished = visit_files(&loop, &input->reader, &input->file);

    input->lacks_compressed = loop.lacks_compressed;
    input->cut_parts = loop.cut_parts;
    return finished;
}

bool recording_input_reread(struct recording_input *input, const struct record_visitor *visitor)
{
    struct problems repeated = {0};
    struct record_loop loop = {input->data_path, visitor, .problems = &repeated};
    struct reader reader;
    const bool finished = visit_files(&loop, &reader, &input->file);

    reader_close(&reader);
    problems_free(&repeated);
    return finished;
}
