#include "src/capture/soft/code_file.h"

#include "pmu/base/text.h"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* The kernel aborts a restartable sequence by its address, which it would not find in a copy. */
static bool has_restartable_sequences(int fd, const Elf64_Ehdr *header)
{
    static const char section_name[] = "__rseq_cs";
    char names[4096];
    Elf64_Shdr section;

    if (pread(fd, &section, sizeof section,
              (off_t)(header->e_shoff + header->e_shstrndx * sizeof section)) != sizeof section)
        return false;

    const ssize_t size =
        pread(fd, names, MIN(section.sh_size, sizeof names), (off_t)section.sh_offset);
    return size > 0 && memmem(names, (size_t)size, section_name, sizeof section_name);
}

/* Any other file that is mapped as code is most likely a JIT's, and written to while it runs. */
static bool is_plain_elf(const char *path)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    Elf64_Ehdr header;

    if (fd < 0)
        return false;

    const bool plain = read(fd, &header, sizeof header) == sizeof header &&
                       memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
                       !has_restartable_sequences(fd, &header);
    close(fd);
    return plain;
}

static bool is_open_for_writing(const char *path, pid_t tid)
{
    AUTO_FREE char *fds = xasprintf("/proc/%d/fd", (int)tid);
    DIR *directory = opendir(fds);
    struct stat file, link, target;
    bool found = false;

    if (!directory)
        return false;
    /* A link's mode there is its descriptor's. */
    for (const struct dirent *entry; !found && (entry = readdir(directory));)
        found = fstatat(dirfd(directory), entry->d_name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
                link.st_mode & S_IWUSR &&
                fstatat(dirfd(directory), entry->d_name, &target, 0) == 0 &&
                S_ISREG(target.st_mode) && stat(path, &file) == 0 && target.st_dev == file.st_dev &&
                target.st_ino == file.st_ino;
    closedir(directory);
    return found;
}

/* A line is "START-END rwxs OFFSET DEVICE INODE PATH". */
static bool has_shared_mapping(const char *maps, uint64_t inode)
{
    AUTO_FREE char *number = xasprintf(" %" PRIu64 " ", inode);

    for (const char *found = maps; (found = strstr(found + 1, number));) {
        const char *previous_end = memrchr(maps, '\n', (size_t)(found - maps));
        const char *permissions = strchr(previous_end ? previous_end : maps, ' ');

        if (permissions[4] == 's')
            return true;
    }
    return false;
}

bool code_file_is_stable(const char *path, uint64_t inode, pid_t tid, const char *maps)
{
    return inode && is_plain_elf(path) && !has_shared_mapping(maps, inode) &&
           !is_open_for_writing(path, tid);
}
