#include "src/cli/reading.h"

#include "pmu/base/text.h"

static int report_unknown_family(const struct command *command, const char *name)
{
    AUTO_FREE char *known = NULL;

    for (const struct decoder *const *decoder = decoders; *decoder; decoder++) {
        if (!(*decoder)->fragments)
            text_join(&known, ", ", "%s", (*decoder)->name);
    }
    if (decoder_by_name(name))
        return usage_error(
            command, "bare %s bytes cannot be read without the registers that a perf.data has",
            name);
    return usage_error(command, "--raw cannot read \"%s\". Valid values are: %s", name, known);
}

int with_recording(const struct command *command, const struct arguments *arguments,
                   void (*look)(struct recording *recording, const void *context),
                   const void *context)
{
    const char *family = option_value(arguments, "--raw");
    const struct decoder *raw = family ? decoder_by_name(family) : NULL;
    struct problems problems = {0};
    struct recording recording;

    if (family && (!raw || raw->fragments))
        return report_unknown_family(command, family);
    if (recording_open(&recording, text_or(arguments->operands[0], DEFAULT_FILE), raw, &problems)) {
        look(&recording, context);
        recording_report(&recording, &problems);
    }
    recording_close(&recording);
    return conclude(&problems);
}
