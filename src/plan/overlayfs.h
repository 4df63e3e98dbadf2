/* Detects an address filter that the kernel cannot match, because its file is on overlayfs. */
#pragma once

#include "src/plan/plan.h"

/* Whether address filters match files on overlayfs in the upstream kernel with this `uname -r`. */
bool overlayfs_filters_work(const char *release);

/* Warns if a filter on this file will not match. Only this machine's files can be checked. */
void overlayfs_check_filter(const struct plan *plan, const struct resolver *resolver,
                            const char *path);
