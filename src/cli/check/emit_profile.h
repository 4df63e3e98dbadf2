#pragma once

#include "src/plan/plan.h"
#include "src/util/outbuf.h"

/* Writes a commented profile that makes the same request. `plan` supplies the comments. */
void emit_profile(const struct request *request, const struct plan *plan, struct out *out);
