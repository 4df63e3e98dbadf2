#pragma once

#include "pmu/machine/host.h"
#include "src/perfdata/writer.h"

/* Fills in the feature sections that describe this machine and this command line. */
void put_host_sections(struct feature_sections *sections, const struct host *host,
                       char *const argv[]);
