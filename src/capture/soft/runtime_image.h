/* The image of the runtime that auxcap copies into each traced process. */
#pragma once

#include "src/capture/soft/runtime/abi.h"

extern const uint8_t runtime_image[], runtime_image_end[];

static inline const struct runtime_header *runtime_image_header(void)
{
    return (const struct runtime_header *)runtime_image;
}
