/* Finds the known name that is closest to a misspelt name, for a "Did you mean" message. */
#pragma once

enum { SUGGESTION_LIMIT = 64 }; /* longer names are not compared */

struct suggestion {
    const char *typed;
    char best[SUGGESTION_LIMIT]; /* empty while nothing comes close */
    unsigned distance;
    char advice[SUGGESTION_LIMIT + sizeof "Did you mean ?"];
};

void suggestion_offer(struct suggestion *suggestion, const char *known);

/* "Did you mean NAME?", which lives as long as `suggestion`; or else `otherwise`. */
const char *suggestion_advice(struct suggestion *suggestion, const char *otherwise);
