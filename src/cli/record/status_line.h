/* What `record` shows while it runs. */
#pragma once

#include "src/capture/capture.h"

extern const struct capture_view status_line_view;
