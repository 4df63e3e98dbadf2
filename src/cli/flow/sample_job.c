/* Chooses between a recording's trace and its samples, and reports what a run has found. */
#include "src/cli/flow/sample_job.h"

#include "pmu/base/text.h"
#include "src/cli/progress.h"
#include "src/trace/operations.h"

bool sample_job_is_wanted(const struct flow_job *job)
{
    const struct recording *recording = job->recording;

    return cli_option_value(job->arguments, "--event") || !recording->has_trace ||
           (recording->sideband.record_counts[PERF_RECORD_SAMPLE] && !flow_is_recorded(recording) &&
            !operations_are_recorded(recording));
}

/*
 * The event with that name, or else the first whose name adds only modifiers. NULL after an error.
 */
static const struct file_event *find_event(const struct flow_job *job, const char *wanted)
{
    const struct metadata *metadata = recording_metadata(job->recording);
    const struct file_event *found = NULL;
    AUTO_FREE char *names = NULL;

    array_each (event, &metadata->events) {
        AUTO_FREE char *name = sampled_event_name(metadata, event);
        const char *rest = startswith(name, wanted);

        if (rest && !*rest)
            return event;
        if (rest && !found && (*rest == ':' || *rest == '/'))
            found = event;
        text_join(&names, ", ", "%s", name);
    }
    if (!found)
        problem_fail(job->problems, job->recording->input.file.name,
                     "it has no event \"%s\". Its events are: %s", wanted, names ?: "none");
    return found;
}

bool sample_job_build(const struct flow_job *job, struct sample_scope *scope, bool with_tree,
                      event_profile_list *profiles)
{
    const char *wanted = cli_option_value(job->arguments, "--event");
    const struct file_event *only = wanted ? find_event(job, wanted) : NULL;

    *profiles = (event_profile_list){0};
    if (wanted && !only)
        return false;
    *profiles = event_profiles_build(scope, only, with_tree);
    return true;
}

bool sample_job_has_operations(const struct flow_job *job, const char *subject)
{
    return operations_are_recorded(job->recording) ||
           problem_fail(job->problems, job->recording->input.file.name,
                        "%s needs Arm SPE records, and this file has none. Record with \"auxcap "
                        "record -p cache-misses\" on a machine that has SPE",
                        subject);
}

static void explain_empty_result(const struct flow_job *job, const struct sample_scope *scope)
{
    const struct call_filter *filter = &job->filter;
    const char *file = job->recording->input.file.name;

    if (!scope->seen)
        problem_warning(job->problems, IN_FILE(file), NULL,
                        "there are no samples. \"auxcap summary\" may show why");
    else if (scope->selected)
        problem_fail(job->problems, file,
                     "no sample is in a function named \"%s\"; the compiler may have inlined it. "
                     "\"auxcap report --limit 0\" lists the functions that have samples",
                     filter->function);
    else if (filter->cpus && !scope->has_cpus)
        problem_fail(job->problems, file,
                     "--cpu cannot select from these samples, which have no CPU field. Use --tid");
    else if ((filter->from || filter->to) && !scope->has_times)
        problem_fail(job->problems, file,
                     "--time cannot select from these samples, which have no timestamps");
    else
        problem_fail(job->problems, file,
                     "no sample has the threads, CPUs or times that you selected. \"auxcap "
                     "summary\" shows what the file contains");
}

int sample_job_finish(const struct flow_job *job, const struct sample_scope *scope)
{
    string_list warnings = {0};
    const bool is_complete = sample_scope_list_warnings(scope, &warnings);

    progress_hide();
    array_each (warning, &warnings)
        problem_warning(job->problems, IN_FILE(job->recording->input.file.name), NULL, "%s",
                        *warning);
    string_list_free(&warnings);
    if (!scope->counted)
        explain_empty_result(job, scope);
    return cli_option_value(job->arguments, "--strict") && !is_complete ? STATUS_NOT_GOOD
                                                                        : STATUS_OK;
}
