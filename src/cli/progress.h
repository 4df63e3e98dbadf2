/* The line on standard error that shows how much of a recording has been read. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* For reading_options.on_progress. Draws only on a terminal, after a delay. Always returns true. */
bool progress_show(uint64_t done, uint64_t total);

/* False if standard output is a terminal, or a pipe that may lead to a pager on the terminal. */
bool progress_is_apart_from_output(void);

/* Erases the line, if it is on the screen. */
void progress_hide(void);
