/* The losses of a verdict: what the recorder, the kernel and the trace itself report as missing. */
#pragma once

#include "src/report/summary/findings.h"
#include "src/report/summary/stats.h"

/* Adds the losses that can leave a trace empty, the likeliest cause first. */
void losses_add_of_trace(finding_list *losses, const struct recording *recording);

void losses_add_others(finding_list *losses, const struct recording *recording,
                       const struct summary_stats *stats);

/* Adds the causes of AUX flags that are losses, or else those that are not. */
void losses_add_aux_causes(finding_list *findings, const struct recording *recording,
                           bool are_losses);
