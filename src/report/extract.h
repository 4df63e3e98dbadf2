/* Writes a recording's bare trace, a file for each buffer, and what other tools need to read it. */
#pragma once

#include "src/util/outbuf.h"
#include "src/trace/recording.h"

/* Makes the folder if need be, and lists what it wrote on `out`. */
void extract_recording(struct recording *recording, const char *folder, struct out *out,
                       struct problems *problems);
