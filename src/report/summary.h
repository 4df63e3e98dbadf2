/* The quick look at a recording. */
#pragma once

#include "src/report/out.h"
#include "src/report/tally.h"

void summary_text(const struct recording *recording, const struct tally *tally, struct out *out);
void summary_json(const struct recording *recording, const struct tally *tally, struct out *out);

/* A line for each kind of loss, with its remedy. False if there was none. */
bool summary_losses(const struct recording *recording, const struct tally *tally, struct out *out);
