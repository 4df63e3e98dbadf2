/* Bars and sparklines made of characters, and the numbers beside them. */
#pragma once

#include "src/report/summary/histogram.h"

/* Returned by value, so that a call can be used in an argument list. */
struct chart_text {
    char text[HISTOGRAM_COLUMN_LIMIT * sizeof "█"];
};

/* A bar of `width` characters, of which the share part/whole is filled. */
struct chart_text chart_bar(uint64_t part, uint64_t whole, unsigned width, bool utf8);

/*
 * These charts have one character for each column: a block as high as the volume, or a loss mark.
 */
struct chart_text chart_volume(const struct histogram_columns *columns, bool utf8);
struct chart_text chart_losses(const struct histogram_columns *columns);

/* "12.5%" */
struct chart_text chart_percent(uint64_t part, uint64_t whole);

/* "850 ns", "1.25 ms" */
struct chart_text chart_duration(uint64_t nanoseconds);
