/*
 * An open recording. Opening is the first of two passes over the file: it reads every record and
 * locates the trace, but decodes no trace. decode_parallel.h is the second pass.
 */
#pragma once

#include "src/perfdata/sample.h"
#include "src/trace/index.h"
#include "src/trace/sideband.h"

struct sample_visitor {
    void *context;

    /* `event` is an index in the metadata's events. The sample is valid only during the call. */
    void (*sample)(void *context, const struct sample *sample, size_t event);
};

struct reading_options {
    const struct decoder *raw; /* the decoder, if the file is raw trace and not perf.data */
    unsigned threads;          /* 0 chooses a number by the CPUs and the size of the trace */
    bool with_sideband;        /* keep the memory maps */

    /* Optional. A descriptor of the file with the header, which is then not opened by its name. */
    const int *fd;

    /* Optional. Gets each sample in file order, before the maps can be searched. */
    struct sample_visitor samples;

    /* Optional. Called often, by one thread at a time. Returning false cancels the reading. */
    bool (*on_progress)(uint64_t done, uint64_t total);
};

struct recording {
    struct reading_options options;
    struct recording_input input;
    struct aux_index index;
    struct sideband sideband;

    bool has_trace; /* the file is raw trace, or has an AUXTRACE_INFO record */
    uint32_t auxtrace_type;
    struct trace_info info;
    const struct decoder *decoder; /* NULL if there is no trace, or no decoder for its type */
    void *session;                 /* from fragment_decoder.open(); otherwise NULL */
    const char *error;             /* why a stream could not be decoded; set by a decode pass */
    char *session_error;           /* why there is no session, with the remedy; or NULL */
};

/*
 * `path` is a file, "-", or a directory from --kcore or --threads. Returns false if there is
 * nothing to show; problems can be added on success too. Call recording_close() even after a
 * failure.
 */
bool recording_open(struct recording *recording, const char *path,
                    const struct reading_options *options, struct problems *problems);
void recording_close(struct recording *recording);

/* Adds a problem for each reason why the recording could not be read completely. */
void recording_report(const struct recording *recording, struct problems *problems);

/* Calls on_progress(), if there is such a callback. Returns false if the reading is cancelled. */
bool recording_goes_on(const struct recording *recording, uint64_t done, uint64_t total);

/* Returns why the file is incomplete, or NULL. */
const char *recording_ending(const struct recording *recording);

/* The same for a whole file whose recording ended before the user meant it to. */
const char *recording_early_end(const struct recording *recording);

/* Adds a warning for each gap that the recorder has stored, and for an early end. */
void recording_list_known_gaps(const struct recording *recording, string_list *warnings);

/* Returns the format's title, such as "Intel PT", even without a decoder. The caller frees it. */
char *recording_title(const struct recording *recording);

/*
 * Returns the perf command that decodes the recording at `path`, or NULL if perf cannot. `cache` is
 * NULL for ~/.debug. The caller frees the command.
 */
char *recording_perf_command(const struct recording *recording, const char *path,
                             const char *cache);

/* Returns the event that produced the trace, or NULL if the file has no event. */
const struct file_event *recording_trace_event(const struct recording *recording);

/* Returns the packet names by kind. The list ends with NULL, and can grow during a decode pass. */
const char *const *recording_kind_names(const struct recording *recording);

/*
 * Visits every sample again, in file order, now that the maps can be searched. Returns false if
 * a file cannot be opened again, or if on_progress() cancels.
 */
bool recording_each_sample(struct recording *recording, const struct sample_visitor *visitor);

static inline const struct metadata *recording_metadata(const struct recording *recording)
{
    return &recording->input.reader.metadata;
}
