/* Draws the status line on the terminal, and prints messages without overwriting it. */
#include "src/cli/record/status_line.h"

#include "pmu/base/text.h"
#include "src/cli/cli.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { QUIET_START_MS = 1000, RATE_INTERVAL_MS = 1000 };

static struct {
    int width; /* of the text that is on the screen */
    struct capture_status earlier;
    uint64_t bytes_per_second;
} line;

static bool has_the_terminal(void)
{
    return tcgetpgrp(cli_stderr.fd) == getpgrp() && !streq(getenv("TERM") ?: "dumb", "dumb");
}

/* Draws at the right edge and restores the cursor, so that the command's output stays intact. */
static void draw(const char *text)
{
    struct winsize size = {0};
    const int length = (int)strlen(text);
    const int width = length > line.width ? length : line.width;

    ioctl(cli_stderr.fd, TIOCGWINSZ, &size);

    const int column = (size.ws_col ? size.ws_col : 80) - width;
    if (!width || column < 1)
        return;

    AUTO_FREE char *bytes = xasprintf("\0337\033[%dG%*s\0338", column, width, text);
    outbuf_text(&cli_stderr, bytes);
    outbuf_flush(&cli_stderr);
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

static char *format_status(const struct capture_status *status)
{
    const uint64_t seconds = status->elapsed_ms / 1000;
    char *text = xasprintf("[%" PRIu64 ":%02" PRIu64 "  %s  %s/s", seconds / 60, seconds % 60,
                           number_size_text(status->bytes).text,
                           number_size_text(line.bytes_per_second).text);

    if (status->snapshots)
        text_append(&text, "  %" PRIu64 " snapshot%s", status->snapshots,
                    text_plural(status->snapshots));
    if (status->gaps)
        text_append(&text, "  %" PRIu64 " gap%s", status->gaps, text_plural(status->gaps));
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

        AUTO_FREE char *text = format_status(status);
        draw(text);
    }
}

static void show_file(const char *name, unsigned number, const struct record_options *options)
{
    if (!options->quiet.on) {
        draw("");
        outbuf_line(&cli_stderr, "auxcap: %s %u is in %s",
                    options->switch_output.on ? "part" : "snapshot", number, name);
        outbuf_flush(&cli_stderr);
    }
}

static void show_problems_above(struct problems *problems)
{
    if (problems->list.count)
        draw("");
    cli_show_problems(problems);
}

const struct capture_view status_line_view = {show_problems_above, show_status, show_file};
