#pragma once

#include "src/capture/plan.h"
#include "src/report/out.h"

/* Writes a commented profile that makes the same request. `plan` supplies the comments. */
void emit_profile(const struct request *request, const struct plan *plan, struct out *out);
