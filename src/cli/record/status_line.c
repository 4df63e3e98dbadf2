#include "src/cli/record/status_line.h"

#include "pmu/base/text.h"
#include "src/cli/cli.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { QUIET_START_MS = 1000, RATE_INTERVAL_MS = 1000 };

static struct {
    int width; /* of what is on the screen */
    struct capture_status earlier;
    uint64_t bytes_per_second;
} line;

static bool has_the_terminal(void)
{
    return tcgetpgrp(standard_error.fd) == getpgrp() &&
           !same_text(text_or(getenv("TERM"), "dumb"), "dumb");
}

/* At the right edge, and with the cursor put back, so as to spoil nothing that a command prints. */
static void draw(const char *text)
{
    struct winsize size = {0};
    const int length = (int)strlen(text);
    const int width = length > line.width ? length : line.width;

    ioctl(standard_error.fd, TIOCGWINSZ, &size);

    const int column = (size.ws_col ? size.ws_col : 80) - width;
    if (!width || column < 1)
        return;

    AUTO_FREE char *bytes = xasprintf("\0337\033[%dG%*s\0338", column, width, text);
    out_text(&standard_error, bytes);
    out_flush(&standard_error);
    line.width = length;
}

static void update_rate(const struct capture_status *status)
{
    const uint64_t interval_ms = status->elapsed_ms - line.earlier.elapsed_ms;

    if (interval_ms >= RATE_INTERVAL_MS) {
        line.bytes_per_second = (status->bytes - line.earlier.bytes) * 1000 / interval_ms;
        line.earlier = *status;
    }
}

static char *describe(const struct capture_status *status)
{
    const uint64_t seconds = status->elapsed_ms / 1000;
    char *text = xasprintf("[%" PRIu64 ":%02" PRIu64 "  %s  %s/s", seconds / 60, seconds % 60,
                           size_text(status->bytes).text, size_text(line.bytes_per_second).text);

    if (status->snapshots)
        text_append(&text, "  %" PRIu64 " snapshot%s", status->snapshots,
                    plural(status->snapshots));
    if (status->gaps)
        text_append(&text, "  %" PRIu64 " gap%s", status->gaps, plural(status->gaps));
    if (status->lost_records)
        text_append(&text, "  %" PRIu64 " lost", status->lost_records);
    text_append(&text, "%s%s]", status->gaps || status->lost_records ? "" : "  no loss",
                status->disabled ? "  disabled" : "");
    return text;
}

static void show_status(const struct capture_status *status, const struct record_options *options)
{
    if (!status) {
        draw("");
    } else if (!options->quiet.on && status->elapsed_ms >= QUIET_START_MS && has_the_terminal()) {
        update_rate(status);

        AUTO_FREE char *text = describe(status);
        draw(text);
    }
}

static void show_file(const char *name, unsigned number, const struct record_options *options)
{
    if (!options->quiet.on) {
        draw("");
        out_line(&standard_error, "auxcap: snapshot %u is in %s", number, name);
        out_flush(&standard_error);
    }
}

static void show_problems_above(struct problems *problems)
{
    if (problems->list.count)
        draw("");
    show_problems(problems);
}

const struct capture_view terminal_view = {show_problems_above, show_status, show_file};
