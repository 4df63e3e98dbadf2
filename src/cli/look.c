#include "src/cli/look.h"

#include "src/cli/cli.h"
#include "src/report/dump.h"
#include "src/report/summary.h"

#include <signal.h>

enum { DEFAULT_PACKETS_SHOWN = 10 };

static void show_packets(struct recording *recording, const struct record_options *options)
{
    const uint64_t usual = options->quiet.on ? 0 : DEFAULT_PACKETS_SHOWN;
    const struct dump_options dump = {.limit = is_given(options->dump.place) ? options->dump.value
                                                                             : usual};

    dump_recording(recording, &dump, &standard_error);
}

void take_a_look(const char *path, const struct record_options *options)
{
    struct problems problems = {0};
    struct recording recording;

    /* The command's status is still to be returned, whatever becomes of standard error. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (recording_open(&recording, path, NULL, &problems)) {
        struct tally tally = tally_recording(&recording, !options->quiet.on);

        if (options->quiet.on)
            summary_losses(&recording, &tally, &standard_error);
        else
            summary_text(&recording, &tally, &standard_error);
        show_packets(&recording, options);
        recording_report(&recording, &problems);
        tally_free(&tally);
    }
    recording_close(&recording);
    show_problems(&problems);
}
