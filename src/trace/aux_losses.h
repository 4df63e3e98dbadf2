/* Explains the flags of a recording's AUX records by the causes that its family has. */
#pragma once

#include "src/trace/recording.h"

/* Fills the index's `gaps` and `causes`, and the sideband's `loss_times`. Call it once. */
void aux_losses_find(struct recording *recording);
