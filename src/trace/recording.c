#include "src/trace/recording.h"

#include "pmu/base/file.h"
#include "pmu/base/text.h"
#include "pmu/family.h"
#include "src/trace/index.h"
#include "src/trace/fragments.h"
#include "src/trace/streams.h"

#include <inttypes.h>
#include <sys/param.h>

/* The best clue to the trace's PMU that the file has, or NULL. */
static const char *trace_pmu_name(const struct recording *recording)
{
    const struct metadata *metadata = &recording->reader.metadata;
    const struct file_event *first = metadata->events.items;
    const word_list *info = &recording->facts.info;
    const char *name = info->count ? metadata_pmu_name(metadata, info->items[0]) : NULL;

    if (!name && first)
        name = text_or(metadata_pmu_name(metadata, first->type), first->name);
    if (!name && metadata->arch && text_after(metadata->arch, "ppc"))
        name = metadata->arch;
    return name;
}

const struct file_event *recording_trace_event(const struct recording *recording)
{
    const struct metadata *metadata = &recording->reader.metadata;

    /* Most formats start their words with the PMU's type, and the others' event comes first. */
    array_each (event, &metadata->events) {
        if (event->type >= PERF_TYPE_MAX && event->type == info_word(&recording->facts, 0))
            return event;
    }
    return metadata->events.items;
}

static void gather_facts(struct recording *recording)
{
    const struct file_event *event = recording_trace_event(recording);
    struct trace_facts *facts = &recording->facts;

    recording->decoder = decoder_by_type(recording->auxtrace_type, trace_pmu_name(recording));
    facts->cpuid = recording->reader.metadata.cpuid;
    if (event) {
        facts->config = event->config;
        facts->filtered = text_ends_with(text_or(event->name, ""), " [filtered]");
    }
    if (recording->decoder && recording->decoder->read_info)
        recording->decoder->read_info(facts);
}

static void describe_raw(struct recording *recording)
{
    const uint64_t size = recording->input.size;

    recording->has_trace = true;
    recording->decoder = recording->options.raw;
    recording->auxtrace_type = recording->decoder->auxtrace_type;
    *array_push(&recording->chunks) = (struct chunk){.stored = {0, size},
                                                     .size = size,
                                                     .owner = {-1, -1},
                                                     .pid = ANY_PID,
                                                     .continued = NO_CHUNK};
}

/* The file that has the header. */
static const char *look_into_directory(struct recording *recording)
{
    AUTO_FREE char *data = xasprintf("%s/data", recording->path);
    AUTO_FREE char *kallsyms = xasprintf("%s/kcore_dir/kallsyms", recording->path);

    if (same_text(recording->path, "-") || !is_regular_file(data))
        return recording->path;
    recording->kallsyms = is_regular_file(kallsyms) ? xstrdup(kallsyms) : NULL;
    return recording->data_path = xstrdup(data);
}

bool recording_open(struct recording *recording, const char *path,
                    const struct reading_options *options, struct problems *problems)
{
    *recording = (struct recording){.options = *options, .path = path, .spool = {.fd = -1}};
    if (!input_open(&recording->input, look_into_directory(recording), problems))
        return false;
    if (options->raw) {
        describe_raw(recording);
    } else {
        if (!reader_open(&recording->reader, &recording->input, problems) ||
            !catalogue_records(recording, problems))
            return false;
        gather_facts(recording);
    }
    streams_find(recording);

    const uint64_t found = recording->decoder && recording->decoder->fragments
                               ? fragments_prepare(recording, problems)
                               : recording->aux_bytes;
    recording->missing_bytes = recording->announced_bytes - MIN(found, recording->announced_bytes);
    return true;
}

void recording_close(struct recording *recording)
{
    reader_close(&recording->reader);
    input_close(&recording->input);
    input_close(&recording->spool);
    maps_free(&recording->maps);
    ranking_free(&recording->sample_places);
    timeline_free(&recording->sample_times);
    free(recording->data_path);
    free(recording->kallsyms);
    free(recording->loss_times.items);
    free(recording->sample_counts.items);
    free(recording->facts.info.items);
    free(recording->chunks.items);
    free(recording->streams.items);
    free(recording->starts.items);
    free(recording->transfers.items);
    free(recording->gaps.items);
    free(recording->layout.ids.items);
    free(recording->layout.queues.items);
    if (recording->session)
        recording->decoder->fragments->close(recording->session);
}

bool recording_goes_on(const struct recording *recording, uint64_t done, uint64_t total)
{
    return !recording->options.on_progress || recording->options.on_progress(done, total);
}

char *recording_title(const struct recording *recording)
{
    const char *title = recording->decoder ? recording->decoder->title
                                           : foreign_trace_title(recording->auxtrace_type);

    return title ? xstrdup(title)
                 : xasprintf("trace of the unknown type %" PRIu32, recording->auxtrace_type);
}

bool recording_is_software(const struct recording *recording)
{
    const struct family *family =
        recording->has_trace ? family_of(text_or(trace_pmu_name(recording), "")) : NULL;

    return family && family->target == TRACES_IN_SOFTWARE;
}

const char *const *recording_kind_names(const struct recording *recording)
{
    static const char *const none[] = {NULL};

    if (recording->session)
        return recording->decoder->fragments->kind_names(recording->session);
    return recording->decoder && recording->decoder->kind_names ? recording->decoder->kind_names
                                                                : none;
}

const char *recording_ending(const struct recording *recording)
{
    static const char *const endings[] = {
        [FILE_UNFINISHED] = "its recorder was killed or is still running",
        [FILE_CUT] = "it is cut short",
        [FILE_DAMAGED] = "a record is damaged",
    };

    return endings[recording->reader.ending];
}

void recording_report(const struct recording *recording, struct problems *problems)
{
    const struct place place = IN_FILE(recording->input.name);

    if (recording->input.error)
        fail(problems, place.file, "cannot read all of it: %s", strerror(recording->input.error));
    else if (recording_ending(recording))
        problem_warning(problems, place, NULL,
                        "this file is incomplete: %s. It is intact up to byte %" PRIu64,
                        recording_ending(recording), recording->reader.ends_at);
    if (recording->spool.error)
        fail(problems, place.file,
             "cannot keep the trace of its compressed samples: %s. Set TMPDIR to a place with room",
             strerror(recording->spool.error));
    if (recording->fault)
        fail(problems, place.file,
             "cannot decode its %s data: %s. It is damaged, or its start is missing",
             recording->decoder->title, recording->fault);
}
