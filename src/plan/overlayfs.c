/*
 * Since Linux 4.19, a mapping of a file on overlayfs refers to the backing file, whose inode is not
 * the inode of the filter's path. Commit ebfc8542ad62 ("perf/core: Fix address filter match with
 * backing files") fixed the comparison in 6.18, 6.17.5 and 6.12.55.
 */
#include "src/plan/overlayfs.h"

#include <linux/magic.h>
#include <sys/vfs.h>

bool overlayfs_filters_work(const char *release)
{
    uint64_t major = 0, minor = 0, patch = 0;

    if (number_scan_digits(&release, 10, &major) && *release++ == '.' &&
        number_scan_digits(&release, 10, &minor) && *release++ == '.')
        number_scan_digits(&release, 10, &patch);
    if (major == 6)
        return minor >= 18 || (minor == 17 && patch >= 5) || (minor == 12 && patch >= 55);
    return major > 6 || major < 4 || (major == 4 && minor < 19);
}

/* This is not an error, because a distribution's kernel can have the fix under an older version. */
void overlayfs_check_filter(const struct plan *plan, const struct resolver *resolver,
                            const char *path)
{
    struct statfs filesystem;

    if (!resolver->is_this_machine || statfs(path, &filesystem) != 0 ||
        filesystem.f_type != OVERLAYFS_SUPER_MAGIC)
        return;

    AUTO_FREE char *release = host_property_read(machine_sysfs(plan->machine), HOST_KERNEL);
    if (release && !overlayfs_filters_work(release))
        problem_warning(
            resolver->problems, resolver->location, resolver->key,
            "%s is on overlayfs, where Linux %s never matches an address filter, "
            "unless the fix was backported. Run the file from another filesystem, "
            "such as a container's volume, or use Linux 6.12.55, 6.17.5, or 6.18 and later",
            path, release);
}
