/* Draws bars and sparklines in ASCII or UTF-8, and formats percentages and durations. */
#include "src/report/summary/text/chart.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum { EIGHTHS = 8 };

/* Scales part/whole to a number from 0 to `steps`. The result is 0 only if `part` is 0. */
static unsigned scale(uint64_t part, uint64_t whole, unsigned steps)
{
    if (!part || part >= whole)
        return part ? steps : 0;
    return MAX((unsigned)((double)part / (double)whole * steps), 1);
}

struct chart_text chart_bar(uint64_t part, uint64_t whole, unsigned width, bool utf8)
{
    static const char *const blocks[EIGHTHS + 1] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    unsigned left = scale(part, whole, width * EIGHTHS);
    struct chart_text bar = {""};
    char *end = bar.text;

    for (unsigned column = 0; column < width; column++) {
        const unsigned filled = MIN(left, EIGHTHS);

        end = stpcpy(end, utf8 || !filled ? blocks[filled] : filled >= EIGHTHS / 2 ? "#" : "|");
        left -= filled;
    }
    return bar;
}

struct chart_text chart_volume(const struct histogram_columns *columns, bool utf8)
{
    static const char *const levels[][EIGHTHS + 1] = {
        {" ", ".", ":", "-", "=", "+", "*", "%", "#"},
        {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"},
    };
    struct chart_text line = {""};
    char *end = line.text;
    uint64_t highest = 0;

    for (size_t i = 0; i < columns->count; i++)
        highest = MAX(highest, columns->items[i].volume);
    for (size_t i = 0; i < columns->count; i++)
        end = stpcpy(end, levels[utf8][scale(columns->items[i].volume, highest, EIGHTHS)]);
    return line;
}

struct chart_text chart_losses(const struct histogram_columns *columns)
{
    struct chart_text line = {""};

    for (size_t i = 0; i < columns->count; i++)
        line.text[i] = columns->items[i].losses ? 'x' : ' ';
    return line;
}

struct chart_text chart_percent(uint64_t part, uint64_t whole)
{
    struct chart_text percent;

    snprintf(percent.text, sizeof percent.text, "%.1f%%",
             whole ? 100 * (double)part / (double)whole : 0);
    return percent;
}

struct chart_text chart_duration(uint64_t nanoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    struct chart_text duration;
    double value = (double)nanoseconds;
    size_t unit = 0;

    for (; value >= 1000 && unit < sizeof units / sizeof *units - 1; unit++)
        value /= 1000;
    snprintf(duration.text, sizeof duration.text, "%.*f %s",
             !unit || value >= 100 ? 0
             : value >= 10         ? 1
                                   : 2,
             value, units[unit]);
    return duration;
}
