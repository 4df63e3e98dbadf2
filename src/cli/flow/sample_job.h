/* What report and convert share for a recording of samples or of SPE records. */
#pragma once

#include "src/cli/flow/job.h"
#include "src/report/samples/profiles.h"

#define EVENT_OPTION                                             \
    {                                                            \
        "--event", 'e', "NAME", "only the samples of this event" \
    }

/* Whether the command is about the sampled events, and not about the trace. */
bool sample_job_is_wanted(const struct flow_job *job);

/* Builds the profiles of all events, or of the event of --event. False after an error. */
bool sample_job_build(const struct flow_job *job, struct sample_scope *scope, bool with_tree,
                      event_profile_list *profiles);

/* False after an error that says what `subject`, such as "--sharing", needs. */
bool sample_job_has_operations(const struct flow_job *job, const char *subject);

/* After the reading: reports losses, and a filter that nothing passed. Returns the exit status. */
int sample_job_finish(const struct flow_job *job, const struct sample_scope *scope);
