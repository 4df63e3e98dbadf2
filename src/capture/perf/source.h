/* Recording from the kernel's rings. */
#pragma once

#include "src/capture/session.h"

/* Until the director, a signal or the command ends it. False if the command did not start. */
bool rings_record(struct director *director, struct child *child);
