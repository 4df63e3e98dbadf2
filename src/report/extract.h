/* Writes the raw trace of each buffer to a file, with the setup files that other tools need. */
#pragma once

#include "src/trace/recording.h"
#include "src/util/outbuf.h"

/* Creates the folder if necessary, and lists the written files on `out`. */
void extract_recording(struct recording *recording, const char *folder, struct outbuf *out,
                       struct problems *problems);
