/* What is worth knowing about a recording, but is no loss: above all, what a decoder will lack. */
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/trace/symbolize.h"
#include "src/report/summary/verdict.h"

#include <inttypes.h>

struct file_count {
    uint64_t count;
    const char *first;
};

static void note_files(remark_list *notes, const char *kind, struct file_count files,
                       const char *state, const char *remedy)
{
    AUTO_FREE char *others =
        files.count > 1 ? xasprintf(" (and %" PRIu64 " more)", files.count - 1) : xstrdup("");

    if (files.count)
        add_remark(notes, kind, files.count, xasprintf("%s %s%s", files.first, state, others),
                   remedy);
}

static void note_binaries(remark_list *notes, const struct recording *recording)
{
    struct file_count by_state[BINARY_CHANGED + 1] = {0};

    array_each (binary, &recording->maps.binaries) {
        AUTO_FREE char *path = NULL;
        struct file_count *files = &by_state[find_binary(*binary, &path)];

        if (!files->count++)
            files->first = (*binary)->path;
    }
    note_files(notes, "binary_changed", by_state[BINARY_CHANGED], "has changed since the recording",
               "Put the recorded build in perf's cache: perf buildid-cache -a FILE");
    note_files(notes, "binary_missing", by_state[BINARY_MISSING], "is not on this machine",
               "Decode where it was recorded, or bring the files with perf archive");
    if (symbols_obstacle() && recording->maps.binaries.count)
        add_remark(notes, "no_symbols", 1,
                   xasprintf("addresses have no names: %s", symbols_obstacle()), NULL);
}

static void note_lacking_code(remark_list *notes, const struct recording *recording)
{
    const struct file_event *event = recording_trace_event(recording);
    const uint64_t generated = recording->maps.generated;

    if (generated)
        add_remark(notes, "jit_code", generated,
                   xasprintf("a decoder will lack the JIT code of %" PRIu64 " mapping%s", generated,
                             plural(generated)),
                   "No file holds it; leave it out with --filter");
    if (event && !event->excludes_kernel && !recording->kallsyms)
        add_remark(notes, "kernel_code", 1,
                   xstrdup("a decoder will lack the kernel's code as it ran"),
                   "Record with --kcore, or trace only user space");
}

static void note_size(remark_list *notes, const char *kind, uint64_t size, const char *text)
{
    if (size)
        add_remark(notes, kind, size, xasprintf("%s %s", size_text(size).text, text), NULL);
}

void add_notes(remark_list *notes, const struct recording *recording, const struct tally *tally)
{
    const uint64_t throttles = recording->record_counts[PERF_RECORD_THROTTLE];

    note_size(notes, "skipped", tally->total.skipped_bytes,
              "lie before the first sync point of a snapshot or sample, and are skipped");
    note_size(notes, "repeated", recording->repeated_bytes,
              "are in two snapshots that overlap, and count once");
    note_size(notes, "padding", recording->lost_records ? 0 : recording->undescribed_bytes,
              "lie outside all AUX records, as a driver's padding does, and are not decoded");
    if (throttles)
        add_remark(notes, "throttled", throttles,
                   xasprintf("the kernel paused sampling %" PRIu64 " time%s", throttles,
                             plural(throttles)),
                   "Sample less often (-c or -F)");
    if (!recording->decoder && recording->aux_bytes)
        add_remark(notes, "not_decoded", 1,
                   xstrdup("auxcap has no decoder for this trace, and goes by the records alone"),
                   NULL);
    if (recording->decoder && recording->decoder->needs_code && recording->aux_bytes)
        note_lacking_code(notes, recording);
    note_binaries(notes, recording);
}
