/* Replaces soft_pt in a build without Zydis. No plan of such a build uses this source. */
#include "src/capture/soft/source.h"

const struct source soft_source = {0};
