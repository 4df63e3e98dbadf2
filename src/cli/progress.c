/* Draws and erases the progress line of the commands that read a recording. */
#include "src/cli/progress.h"

#include "pmu/base/number.h"
#include "src/cli/cli.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { PROGRESS_DELAY_MS = 300, PROGRESS_PERIOD_MS = 100 };

static struct {
    uint64_t due_ms; /* 0 until the first call */
    bool is_shown;
} progress_line;

bool progress_show(uint64_t done, uint64_t total)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);

    const uint64_t now_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
    if (!progress_line.due_ms)
        progress_line.due_ms = isatty(cli_stderr.fd) ? now_ms + PROGRESS_DELAY_MS : UINT64_MAX;
    if (now_ms < progress_line.due_ms || done >= total)
        return true;
    progress_line.due_ms = now_ms + PROGRESS_PERIOD_MS;
    progress_line.is_shown = true;
    outbuf_text(&cli_stderr, "\r");
    outbuf_format(&cli_stderr, "Reading: %2" PRIu64 "%% of %-12s", done * 100 / total,
                  number_size_text(total).text);
    outbuf_flush(&cli_stderr);
    return true;
}

bool progress_is_apart_from_output(void)
{
    struct stat status;

    return fstat(cli_stdout.fd, &status) == 0 && !isatty(cli_stdout.fd) &&
           (S_ISREG(status.st_mode) || S_ISCHR(status.st_mode));
}

void progress_hide(void)
{
    if (progress_line.is_shown) {
        outbuf_text(&cli_stderr, "\r                                \r");
        outbuf_flush(&cli_stderr);
    }
    progress_line.is_shown = false;
}
