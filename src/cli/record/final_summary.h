/* The quick look that ends a recording. It goes to standard error. */
#pragma once

#include "config/options.h"

void take_a_look(const char *path, const struct record_options *options);
