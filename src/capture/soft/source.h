/*
 * soft_pt: follows a program's real control flow without trace hardware, and writes Intel PT
 * packets. docs/soft_pt.md describes the design.
 */
#pragma once

#include "src/capture/source.h"

extern const struct source soft_source;
