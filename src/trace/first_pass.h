/* The first pass over a recording, which fills the AUX index and the sideband from the records. */
#pragma once

#include "src/trace/recording.h"

/* Returns false if a file cannot be read, or if on_progress() cancels. */
bool first_pass_run(struct recording *recording, struct problems *problems);
