/* Tries the places where a mapped file can be, and checks that a file there is the mapped file. */
#include "src/capture/output/mapped_file.h"

#include "pmu/base/file.h"
#include "src/symbols/build_id.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* The caller frees the list. */
static string_list list_places(const struct mapped_file *file)
{
    string_list places = {0};

    *array_push(&places) = xasprintf("/proc/%d/root%s", (int)file->tid, file->path);
    *array_push(&places) = xstrdup(file->path);
    /* These two also reach a deleted file. Only root may follow the links in map_files. */
    *array_push(&places) = xasprintf("/proc/%d/exe", (int)file->tid);
    *array_push(&places) = xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, (int)file->tid,
                                     file->range.start, file->range.end);
    return places;
}

/* The traced program chooses what is at the path, and to open a device can have effects. */
static int open_ordinary(const char *path)
{
    const int location = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    struct statfs system;
    int fd = -1;

    if (location < 0)
        return -1;
    if (fstat(location, &status) == 0 && S_ISREG(status.st_mode) &&
        fstatfs(location, &system) == 0 && system.f_type != PROC_SUPER_MAGIC &&
        system.f_type != SYSFS_MAGIC) {
        AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", location);

        fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    }
    close(location);
    return fd;
}

/* Frees `places`. */
static int open_first(string_list places, bool (*is_wanted)(int fd, const void *wanted),
                      const void *wanted)
{
    int fd = -1;

    for (size_t i = 0; fd < 0 && i < places.count; i++) {
        fd = open_ordinary(places.items[i]);
        if (fd >= 0 && !is_wanted(fd, wanted)) {
            close(fd);
            fd = -1;
        }
    }
    string_list_free(&places);
    return fd;
}

static bool has_id(int fd, const void *wanted)
{
    const struct build_id id = build_id_of_file(fd);

    return build_id_matches(&id, wanted);
}

int mapped_file_open_by_id(const struct mapped_file *file, const struct build_id *id)
{
    return open_first(list_places(file), has_id, id);
}

int mapped_file_search_by_id(const struct mapped_file *file, const struct build_id *id)
{
    pid_list processes = procfs_processes();
    string_list places = {0};

    for (size_t i = processes.count; i-- > 0;)
        *array_push(&places) = xasprintf("/proc/%d/root%s", (int)processes.items[i], file->path);
    free(processes.items);
    return open_first(places, has_id, id);
}

/*
 * A file system reuses the number of a deleted inode, and gives the new inode another generation.
 */
static bool has_generation(int fd, uint32_t wanted)
{
    /* The ioctl's number says long, but file systems store an int. */
    union {
        long room;
        uint32_t value;
    } generation = {0};

    return !wanted || file_ioctl(fd, FS_IOC_GETVERSION, &generation) != 0 ||
           generation.value == wanted;
}

/*
 * On overlayfs and btrfs, stat(2) gives another device than a mapping does, and overlayfs may put
 * the number of the layer in the high bits of the inode.
 */
static bool has_inode(int fd, const void *wanted)
{
    const struct mmap_record *mmap = wanted;
    struct stat status;
    struct statfs system;

    if (fstat(fd, &status) != 0 || fstatfs(fd, &system) != 0)
        return false;

    const uint32_t type = (uint32_t)system.f_type;
    const bool matches =
        type == OVERLAYFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC
            ? (uint32_t)status.st_ino == (uint32_t)mmap->inode
            : status.st_ino == mmap->inode && status.st_dev == makedev(mmap->major, mmap->minor);
    return matches && has_generation(fd, mmap->generation);
}

int mapped_file_open_by_inode(const struct mapped_file *file, const struct mmap_record *mmap)
{
    return open_first(list_places(file), has_inode, mmap);
}

bool mapped_file_is_still_mapped(const struct mmap_record *mmap)
{
    code_mapping_list mappings;
    bool found = false;

    procfs_code_mappings(mmap->tid, &mappings);
    array_each (mapping, &mappings)
        found |= mapping->range.start == mmap->start && mapping->inode == mmap->inode;
    code_mappings_free(&mappings);
    return found;
}
