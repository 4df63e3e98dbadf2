/* Describes a machine as a machine file, for `auxcap list --export`. */
#pragma once

#include "pmu/machine/machine.h"

/* The lines of a machine file that describes `machine`. The caller frees them. */
string_list machine_export(struct machine *machine);
