/*
 * The part of code_map.h that decides whether the code in a mapping will stay as its file has it.
 */
#include "pmu/base/text.h"
#include "src/capture/soft/jit/code_map.h"
#include "src/symbols/bounded_elf.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#define SECTION_NAMES_LIMIT (64 * KIB)

static bool has_restartable_sequences(Elf *elf)
{
    static const char section_name[] = "__rseq_cs";
    GElf_Shdr section;
    size_t index;

    if (elf_getshdrstrndx(elf, &index) != 0 || !gelf_getshdr(elf_getscn(elf, index), &section))
        return false;

    const Elf_Data *names = elf_getdata_rawchunk(
        elf, (int64_t)section.sh_offset, MIN(section.sh_size, SECTION_NAMES_LIMIT), ELF_T_BYTE);
    return names && names->d_size &&
           memmem(names->d_buf, names->d_size, section_name, sizeof section_name);
}

/* A mapped file that is not ELF most likely belongs to a JIT, which writes to it while it runs. */
static enum stability stability_of_content(int fd)
{
    Elf *elf = bounded_elf_begin(fd);
    const enum stability stability = !elf                             ? CODE_VOLATILE
                                     : has_restartable_sequences(elf) ? CODE_WITH_RSEQ
                                                                      : CODE_STABLE;

    elf_end(elf);
    return stability;
}

static bool is_open_for_writing(struct file_identity file, pid_t tid)
{
    AUTO_FREE char *fds = xasprintf("/proc/%d/fd", (int)tid);
    DIR *directory = opendir(fds);
    struct stat link, target;
    bool found = false;

    if (!directory)
        return false;
    /* The mode of a link in /proc/PID/fd shows the descriptor's access mode. */
    for (const struct dirent *entry; !found && (entry = readdir(directory));)
        found = fstatat(dirfd(directory), entry->d_name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
                link.st_mode & S_IWUSR &&
                fstatat(dirfd(directory), entry->d_name, &target, 0) == 0 &&
                file_identity_equal(file_identity_of(&target), file);
    closedir(directory);
    return found;
}

/* The file may have been deleted, or be in another mount namespace. Returns -1 on failure. */
static int open_mapped_file(const struct code_mapping *mapping, pid_t tid, struct stat *status)
{
    AUTO_FREE char *in_root = xasprintf("/proc/%d/root%s", (int)tid, mapping->path);
    AUTO_FREE char *program = xasprintf("/proc/%d/exe", (int)tid);
    AUTO_FREE char *by_range =
        xasprintf("/proc/%d/map_files/%llx-%llx", (int)tid,
                  (unsigned long long)mapping->range.start, (unsigned long long)mapping->range.end);
    const char *const paths[] = {mapping->path, in_root, program, by_range, mapping->path};

    /* The last try accepts another inode number, as some overlay file systems show. */
    for (size_t i = 0; mapping->inode && i < COUNT_OF(paths); i++) {
        if (stat(paths[i], status) == 0 && S_ISREG(status->st_mode) &&
            (status->st_ino == mapping->inode || i + 1 == COUNT_OF(paths)))
            return open(paths[i], O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    }
    return -1;
}

static enum stability stability_of_file(struct code_map *map, struct code_map_entry *mapping,
                                        pid_t tid)
{
    struct stat status;
    const int fd = open_mapped_file(&mapping->code, tid, &status);

    if (fd < 0)
        return CODE_VOLATILE;
    mapping->file = file_identity_of(&status);

    const enum stability stability = stability_of_content(fd);
    close(fd);
    if (stability != CODE_STABLE)
        return stability;

    struct inode_note *note = hashmap_get(&map->inodes, &mapping->code.inode);
    if (note->is_shared || is_open_for_writing(mapping->file, tid))
        return CODE_VOLATILE;
    note->stable_device = 1 + mapping->file.device;
    return CODE_STABLE;
}

void code_map_check(struct code_map *map, struct code_map_entry *mapping, pid_t tid)
{
    if (mapping->stability != CODE_UNCHECKED)
        return;
    mapping->stability =
        streq(mapping->code.path, "[vdso]") ? CODE_STABLE : stability_of_file(map, mapping, tid);
    if (mapping->stability == CODE_STABLE && (mapping->has_been_writable || mapping->code.shared))
        mapping->stability = CODE_VOLATILE;
}

bool code_map_has_stable_file(const struct code_map *map, const struct stat *file)
{
    const struct file_identity identity = file_identity_of(file);
    const struct inode_note *note = hashmap_find(&map->inodes, &identity.inode);

    return note && note->stable_device == 1 + identity.device;
}
