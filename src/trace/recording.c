/* Opens a recording, chooses its decoder, and reports what could not be read. */
#include "src/trace/recording.h"

#include "pmu/base/text.h"
#include "src/trace/aux_losses.h"
#include "src/trace/first_pass.h"
#include "src/trace/fragments.h"
#include "src/trace/streams.h"
#include "src/util/shell_quote.h"

#include <inttypes.h>
#include <sys/param.h>

/* Returns the file's best evidence of which PMU made the trace, or NULL. */
static const char *trace_pmu_name(const struct recording *recording)
{
    const struct metadata *metadata = recording_metadata(recording);
    const struct file_event *first = metadata->events.items;
    const word_list *info = &recording->info.words;
    const char *name = info->count ? metadata_pmu_name(metadata, info->items[0]) : NULL;

    if (!name && first)
        name = metadata_pmu_name(metadata, first->type) ?: first->name;
    if (!name && metadata->arch && startswith(metadata->arch, "ppc"))
        name = metadata->arch;
    return name;
}

const struct file_event *recording_trace_event(const struct recording *recording)
{
    const struct metadata *metadata = recording_metadata(recording);

    /*
     * The first AUXTRACE_INFO word is usually the PMU type. Otherwise the trace event comes first.
     */
    array_each (event, &metadata->events) {
        if (event->type >= PERF_TYPE_MAX && event->type == trace_info_word(&recording->info, 0))
            return event;
    }
    return metadata->events.items;
}

/* Trace in samples has no AUXTRACE record, but a record's time converts back to the counter. */
static uint64_t find_clock_reference(const struct recording *recording)
{
    const struct chunk *first = recording->index.chunks.items;

    if (recording->index.chunks.count && first->reference)
        return first->reference;
    return tick_clock_rough_ticks(&recording->info.clock, recording->sideband.first_time);
}

static void complete_trace_info(struct recording *recording)
{
    const struct file_event *event = recording_trace_event(recording);
    struct trace_info *info = &recording->info;

    info->pmu_name = trace_pmu_name(recording);
    recording->decoder = decoder_by_type(recording->auxtrace_type, info->pmu_name);
    info->cpuid = recording_metadata(recording)->cpuid;
    array_each (midr, &recording_metadata(recording)->annotations.midrs)
        *array_push(&info->midrs) = *midr;
    if (event) {
        info->config = event->config;
        info->filtered = metadata_is_filtered(recording_metadata(recording), event);
    }
    if (recording->decoder && recording->decoder->read_info)
        recording->decoder->read_info(info);
    info->clock.reference = find_clock_reference(recording);
}

static void index_raw_file(struct recording *recording)
{
    const uint64_t size = recording->input.file.size;

    recording->has_trace = true;
    recording->decoder = recording->options.raw;
    recording->auxtrace_type = recording->decoder->auxtrace_type;
    *array_push(&recording->index.chunks) = (struct chunk){
        .stored = {0, size}, .size = size, .key = {-1, -1}, .pid = ANY_PID, .next = NO_CHUNK};
}

static void finish_index(struct recording *recording)
{
    const struct decoder *decoder = recording->decoder;
    const struct fragment_decoder *fragments = decoder ? decoder->fragments : NULL;
    struct aux_index *index = &recording->index;

    streams_build(index, &recording->input,
                  (struct stream_rules){
                      .may_overlap = recording->info.snapshots,
                      .has_triggers = recording_metadata(recording)->annotations.triggers.count,
                      .spare_size = decoder ? decoder->packets.spare_size : 0,
                      .whole_words = decoder && decoder->packets.whole_words});
    aux_losses_find(recording);

    uint64_t found = index->aux_bytes;
    if (fragments) {
        index->layout.info = &recording->info.words;
        index->layout.raw_by_default = fragments->is_raw_by_default(index->layout.info);
        found = fragments_survey(index);
        recording->session = fragments->open(&index->layout, &recording->session_error);
    }
    index->missing_bytes = index->reported_bytes - MIN(found, index->reported_bytes);
}

bool recording_open(struct recording *recording, const char *path,
                    const struct reading_options *options, struct problems *problems)
{
    *recording = (struct recording){.options = *options};
    if (!recording_input_open(&recording->input, path, options->fd, problems))
        return false;
    if (options->raw)
        index_raw_file(recording);
    else if (first_pass_run(recording, problems))
        complete_trace_info(recording);
    else
        return false;
    finish_index(recording);
    if (recording->session_error)
        problem_fail(problems, recording->input.file.name, "%s", recording->session_error);
    return true;
}

void recording_close(struct recording *recording)
{
    if (recording->session)
        recording->decoder->fragments->close(recording->session);
    recording_input_close(&recording->input);
    aux_index_free(&recording->index);
    sideband_free(&recording->sideband);
    free(recording->info.words.items);
    free(recording->info.midrs.items);
    free(recording->session_error);
}

struct sample_loop {
    struct metadata *metadata;
    const struct sample_visitor *visitor;
};

static void visit_sample(void *context, const struct record *record, bool in_file)
{
    const struct sample_loop *loop = context;
    const unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    struct sample sample;

    (void)in_file;
    if (record->type != PERF_RECORD_SAMPLE || !sample_read(loop->metadata, record->body, &sample))
        return;
    sample.is_guest = mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
    loop->visitor->sample(loop->visitor->context, &sample,
                          (size_t)(sample.event - loop->metadata->events.items));
}

bool recording_each_sample(struct recording *recording, const struct sample_visitor *visitor)
{
    struct sample_loop loop = {&recording->input.reader.metadata, visitor};

    return !recording->sideband.record_counts[PERF_RECORD_SAMPLE] ||
           recording_input_reread(
               &recording->input,
               &(struct record_visitor){&loop, visit_sample, recording->options.on_progress});
}

bool recording_goes_on(const struct recording *recording, uint64_t done, uint64_t total)
{
    return !recording->options.on_progress || recording->options.on_progress(done, total);
}

char *recording_title(const struct recording *recording)
{
    const char *title = recording->decoder ? recording->decoder->title
                                           : decoder_foreign_title(recording->auxtrace_type);

    return title ? xstrdup(title)
                 : xasprintf("trace of the unknown type %" PRIu32, recording->auxtrace_type);
}

const char *const *recording_kind_names(const struct recording *recording)
{
    static const char *const none[] = {NULL};

    if (recording->session)
        return recording->decoder->fragments->kind_names(recording->session);
    return recording->decoder && recording->decoder->packets.kind_names
               ? recording->decoder->packets.kind_names
               : none;
}

const char *recording_ending(const struct recording *recording)
{
    static const char *const endings[] = {
        [FILE_UNFINISHED] = "its recorder was killed or is still running",
        [FILE_CUT] = "it is cut short",
        [FILE_DAMAGED] = "a record is damaged",
    };
    const char *ending = endings[recording->input.reader.ending];

    if (ending && recording_metadata(recording)->annotations.end.reason == END_WRITE_ERROR)
        return "it could not be written in full";
    return ending;
}

const char *recording_early_end(const struct recording *recording)
{
    const struct recording_end *end = &recording_metadata(recording)->annotations.end;

    /* An incomplete file tells its end in recording_ending(). */
    if (recording_ending(recording))
        return NULL;
    if (end->reason == END_LIMIT && end->limit == LIMIT_SIZE)
        return "the recording ended early, because it reached --max-size";
    if (end->reason == END_WRITE_ERROR)
        return "the recording ended early, because the file could not be written";
    return end->reason == END_KILLED ? "the recorder was killed, so the newest trace is missing"
                                     : NULL;
}

void recording_list_known_gaps(const struct recording *recording, string_list *warnings)
{
    const char *early_end = recording_early_end(recording);

    array_each (gap, &recording_metadata(recording)->annotations.gaps)
        *array_push(warnings) =
            xasprintf("%s%s%s", gap->text, *gap->remedy ? ". " : "", gap->remedy);
    if (early_end)
        *array_push(warnings) = xstrdup(early_end);
}

void recording_report(const struct recording *recording, struct problems *problems)
{
    const struct source_location location = IN_FILE(recording->input.file.name);

    if (recording->input.file.error)
        problem_fail(problems, location.file, "cannot read all of it: %s",
                     strerror(recording->input.file.error));
    else if (recording_ending(recording))
        problem_warning(problems, location, NULL,
                        "this file is incomplete: %s. It is intact up to byte %" PRIu64,
                        recording_ending(recording), recording->input.reader.ends_at);
    if (recording->input.spool.error)
        problem_fail(problems, location.file,
                     "cannot keep the trace of its compressed samples: %s. Set TMPDIR to a "
                     "directory with enough free space",
                     strerror(recording->input.spool.error));
    if (recording->error)
        problem_fail(problems, location.file,
                     "cannot decode its %s data: %s. The data is damaged, or its start is missing",
                     recording->decoder->title, recording->error);
}

char *recording_perf_command(const struct recording *recording, const char *path, const char *cache)
{
    const char *command = !recording->index.aux_bytes ? "perf report"
                          : recording->decoder        ? recording->decoder->exports.perf_command
                                                      : NULL;

    if (!command)
        return NULL;

    AUTO_FREE char *quoted_path = shell_quote_path(path);
    AUTO_FREE char *quoted_cache = cache ? shell_quote_path(cache) : NULL;
    return cache ? xasprintf("perf --buildid-dir %s%s -i %s", quoted_cache,
                             startswith(command, "perf"), quoted_path)
                 : xasprintf("%s -i %s", command, quoted_path);
}
