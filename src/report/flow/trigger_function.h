/* Recognizes the function of --snapshot-on among the decoded functions. */
#pragma once

#include "src/flow/functions.h"
#include "src/perfdata/annotations.h"

enum function_match { MATCH_UNKNOWN, MATCH_NO, MATCH_YES };

struct trigger_function {
    char *name;
    ARRAY_OF(enum function_match) matches; /* by function index */
};

/* The trigger's function as --function takes it, without "#N". The caller frees the name. */
char *trigger_function_name(const struct stored_trigger *trigger);

bool trigger_function_is(struct trigger_function *wanted, const struct flow_function *function);
void trigger_function_free(struct trigger_function *wanted);
