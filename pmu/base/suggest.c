/* Finds the known name that is closest to a misspelt name, by edit distance. */
#include "pmu/base/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

static bool same_letter(char left, char right)
{
    return tolower((unsigned char)left) == tolower((unsigned char)right);
}

/* The fewest insertions, deletions, changes and swaps of neighbours that turn `a` into `b`. */
static unsigned edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    unsigned cost[SUGGESTION_LIMIT][SUGGESTION_LIMIT];

    for (unsigned i = 0; i <= a_length; i++) {
        for (unsigned j = 0; j <= b_length; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            unsigned best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_length][b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *known)
{
    const char *typed = suggestion->typed;
    const size_t typed_length = strlen(typed);
    const size_t known_length = strlen(known);

    if (typed_length >= SUGGESTION_LIMIT || known_length >= SUGGESTION_LIMIT)
        return;

    const unsigned distance = edit_distance(typed, typed_length, known, known_length);
    const bool abbreviated = typed_length >= 3 && strncasecmp(typed, known, typed_length) == 0;
    const bool close = distance <= MAX(typed_length, known_length) / 3;

    if ((close || abbreviated) && (!suggestion->best[0] || distance < suggestion->distance)) {
        memcpy(suggestion->best, known, known_length + 1);
        suggestion->distance = distance;
    }
}

const char *suggestion_advice(struct suggestion *suggestion, const char *otherwise)
{
    if (!suggestion->best[0])
        return otherwise;
    snprintf(suggestion->advice, sizeof suggestion->advice, "Did you mean %s?", suggestion->best);
    return suggestion->advice;
}
