/* The parts of `auxcap list`. */
#pragma once

#include "pmu/base/number.h"
#include "pmu/machine/machine.h"
#include "src/cli/cli.h"
#include "src/cli/list/common.h"

void list_details(const pmu_list *pmus, bool fold);
void list_profiles(struct machine *machine, bool as_json);
void list_json(const pmu_list *pmus, bool with_details);
