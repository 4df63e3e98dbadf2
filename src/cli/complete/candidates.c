/* Collects the candidates that match the word being completed. */
#include "src/cli/complete/candidates.h"

#include "pmu/base/text.h"

/* Names come from untrusted files. No shell treats any of these characters as code. */
#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@"

void completion_add(struct completion *completion, const char *text, const char *ending,
                    const char *description)
{
    const char *typed = completion->word + completion->stem;
    AUTO_FREE char *candidate =
        xasprintf("%.*s%s%s", (int)completion->stem, completion->word, text, ending);

    if (strncasecmp(candidate + completion->stem, typed, strlen(typed)) == 0 &&
        !candidate[strspn(candidate, SHELL_SAFE)])
        *array_push(&completion->lines) = xasprintf("%s\t%s", candidate, description ?: "");
}
