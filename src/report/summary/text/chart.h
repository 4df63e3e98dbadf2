/* Small charts made of characters, and the numbers beside them. */
#pragma once

#include "src/report/summary/histogram.h"

/* Returned by value, so that a call can stand in an argument list. */
struct chart_text {
    char text[COLUMN_LIMIT * sizeof "█"];
};

/* `width` columns, of which the share part/whole is filled. */
struct chart_text bar_text(uint64_t part, uint64_t whole, unsigned width, bool utf8);

/* A character for each column: as high as its volume, or a mark if it has a loss. */
struct chart_text volume_text(const struct columns *columns, bool utf8);
struct chart_text loss_text(const struct columns *columns);

/* "12.5%" */
struct chart_text percent_text(uint64_t part, uint64_t whole);

/* "850 ns", "1.25 ms" */
struct chart_text duration_text(uint64_t nanoseconds);
