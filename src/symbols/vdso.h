/* The vdso: the code that the kernel maps into every process, and that no file holds. */
#pragma once

#include "src/util/build_id.h"

#include <stddef.h>

#define VDSO_NAME "[vdso]"

struct vdso {
    const void *image; /* NULL if the process has no vdso */
    size_t size;
    struct build_id id;
};

struct vdso vdso_of_this_process(void);
