/* Finds this process's vdso through the auxiliary vector. */
#include "src/symbols/vdso.h"

#include "src/symbols/build_id.h"

#include <link.h>
#include <sys/auxv.h>

struct vdso vdso_of_this_process(void)
{
    const ElfW(Ehdr) *image = (const void *)getauxval(AT_SYSINFO_EHDR); // NOLINT(*-int-to-ptr)

    if (!image)
        return (struct vdso){0};

    /* The image ends with its section headers. */
    const size_t size = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;
    return (struct vdso){image, size, build_id_of_image(image, size)};
}
