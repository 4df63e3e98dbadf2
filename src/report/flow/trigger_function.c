/* Compares each decoded function with a trigger's function once, because demangling is slow. */
#include "src/report/flow/trigger_function.h"

char *trigger_function_name(const struct stored_trigger *trigger)
{
    return xstrndup(trigger->function, symbol_name_length(trigger->function));
}

bool trigger_function_is(struct trigger_function *wanted, const struct flow_function *function)
{
    enum function_match *match = array_at(&wanted->matches, function->index);

    if (*match == MATCH_UNKNOWN)
        *match = flow_function_matches(function, wanted->name) ? MATCH_YES : MATCH_NO;
    return *match == MATCH_YES;
}

void trigger_function_free(struct trigger_function *wanted)
{
    free(wanted->name);
    free(wanted->matches.items);
}
