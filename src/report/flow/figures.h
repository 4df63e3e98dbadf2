/* Counts and durations for a table, in at most 8 characters. */
#pragma once

#include <stdint.h>

/* It is returned by value, so that a call can stand in an argument list. */
struct figure {
    char text[24];
};

struct figure figure_count(uint64_t count);          /* "98765", "1.23 M" */
struct figure figure_duration(uint64_t nanoseconds); /* "987 ns", "1.23 ms" */
