/* check --emit-profile: turns a request into a profile. */
#pragma once

#include "src/plan/plan.h"
#include "src/util/outbuf.h"

/* Writes a commented profile that makes the same request. The comments come from `plan`. */
void emit_profile(const struct request *request, const struct plan *plan, struct outbuf *out);
