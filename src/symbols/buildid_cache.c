/* Adds files to perf's build ID cache, in the layout that perf uses. */
#include "src/symbols/buildid_cache.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/symbols/bounded_elf.h"
#include "src/symbols/vdso.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* The content of a cache entry: an open file, and then bytes in memory. */
struct content {
    int fd; /* or -1 */
    const void *bytes;
    size_t size;
    const struct build_id *id; /* that the copy must have; NULL unless the content is ELF */
};

/* The cache is read and written with the user's own rights, so HOME can be trusted. */
char *buildid_cache_folder(void)
{
    const char *home = getenv("HOME");

    return home && *home == '/' ? xasprintf("%s/.debug", home) : NULL;
}

char *buildid_cache_path(const char *folder, const struct build_id *id, const char *name)
{
    AUTO_FREE char *entry = folder && id->size ? build_id_path(folder, id) : NULL;

    return entry ? xasprintf("%s/%s", entry, name) : NULL;
}

uint64_t buildid_cache_free_space(void)
{
    AUTO_FREE char *folder = buildid_cache_folder();
    struct statvfs system;

    if (!folder)
        return 0;
    mkdir(folder, S_IRWXU);
    /* A file system in memory may have no limit, and then reports no blocks at all. */
    if (statvfs(folder, &system) != 0 || !system.f_blocks)
        return UINT64_MAX;
    return (uint64_t)system.f_bavail * system.f_frsize;
}

/* Creates the directories from the cache's directory down. The home directory must exist. */
static int make_parents(const char *folder, char *path)
{
    int error = 0;

    for (char *slash = path + strlen(folder); slash && !error; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        error = mkdir(path, S_IRWXU) == 0 || errno == EEXIST ? 0 : errno;
        *slash = '/';
    }
    return error;
}

static int replace_with_link(const char *path, const char *target)
{
    AUTO_FREE char *temporary = xasprintf("%s.%d", path, (int)gettid());

    unlink(temporary);
    if (symlink(target, temporary) == 0 && rename(temporary, path) == 0)
        return 0;

    const int error = errno;
    unlink(temporary);
    return error;
}

/*
 * An entry is the directory NAME/ID, which the link .build-id/ID leads to. Sets `entry` to the
 * link's path, for the caller to free.
 */
static int make_entry(const struct build_id *id, const char *name, char **entry)
{
    AUTO_FREE char *folder = buildid_cache_folder();

    if (!folder)
        return ENOENT;
    *entry = build_id_path(folder, id);
    if (file_is_directory(*entry))
        return 0;

    AUTO_FREE char *text = build_id_text(id);
    AUTO_FREE char *directory = xasprintf("%s/%s/%s/", folder, name, text);
    AUTO_FREE char *target = xasprintf("../../%s/%s", name, text);
    return make_parents(folder, directory)
               ?: make_parents(folder, *entry)
                      ?: replace_with_link(*entry, target);
}

/* Whether the file has this ID, and is long enough for its segments and its section headers. */
static bool is_whole_build(int fd, const struct build_id *wanted)
{
    const struct build_id id = build_id_of_file(fd);
    Elf *elf = bounded_elf_begin(fd);
    const uint64_t size = (uint64_t)lseek(fd, 0, SEEK_END);
    GElf_Ehdr header;
    GElf_Phdr segment;
    bool whole = build_id_matches(&id, wanted) && gelf_getehdr(elf, &header) &&
                 header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize <= size;

    for (int i = 0; whole && gelf_getphdr(elf, i, &segment); i++)
        whole = !segment.p_filesz || segment.p_offset + segment.p_filesz <= size;
    elf_end(elf);
    return whole;
}

static bool is_later(struct timespec left, struct timespec right)
{
    return left.tv_sec != right.tv_sec ? left.tv_sec > right.tv_sec : left.tv_nsec > right.tv_nsec;
}

/* FICLONE shares the blocks until either file is written, where the file system can do that. */
static int copy_file(const struct content *content, int to)
{
    struct stat before, after;

    if (fstat(content->fd, &before) != 0 || lseek(content->fd, 0, SEEK_SET) != 0)
        return errno;

    const int error =
        ioctl(to, FICLONE, content->fd) == 0 ? 0 : file_copy(content->fd, to, FILE_TO_THE_END);
    if (error || !content->id)
        return error;

    /* The file may have been rewritten during the copy. */
    return fstat(content->fd, &after) == 0 && !is_later(after.st_mtim, before.st_mtim) &&
                   is_whole_build(to, content->id)
               ? 0
               : ESTALE;
}

static int put_content(const char *path, const struct content *content)
{
    AUTO_FREE char *temporary = xasprintf("%s.XXXXXX", path);
    const int fd = mkostemp(temporary, O_CLOEXEC);

    if (fd < 0)
        return errno;

    int error = (content->fd < 0 ? 0 : copy_file(content, fd))
                    ?: file_write_all(fd, content->bytes, content->size);
    if ((close(fd) != 0 || (!error && rename(temporary, path) != 0)) && !error)
        error = errno;
    if (error)
        unlink(temporary);
    return error;
}

static int put_build(const char *path, const struct build_id *id, int fd, uint64_t size,
                     uint64_t *budget)
{
    if (size > *budget)
        return ENOSPC;
    *budget -= size;
    return put_content(path, &(struct content){.fd = fd, .id = id});
}

/* Returns -1 unless the entry's file is a whole copy of that build. */
static int open_if_sound(const char *path, const struct build_id *id, struct stat *status)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);

    if (fd < 0 || (fstat(fd, status) == 0 && is_whole_build(fd, id)))
        return fd;
    close(fd);
    return -1;
}

int buildid_cache_add_file(const struct build_id *id, const char *path, int fd, uint64_t *budget)
{
    AUTO_FREE char *entry = NULL;
    struct stat cached, mapped;
    int error = fstat(fd, &mapped) == 0 ? make_entry(id, path + 1, &entry) : errno;

    if (error)
        return error;

    AUTO_FREE char *copy = xasprintf("%s/" CACHED_ELF, entry);
    const int cached_fd = open_if_sound(copy, id, &cached);

    /* strip keeps the ID, so the larger of two files is the file that has the symbols. */
    if (cached_fd < 0 || cached.st_size < mapped.st_size ||
        (cached.st_size == mapped.st_size && is_later(mapped.st_ctim, cached.st_mtim)))
        error = put_build(copy, id, fd, (uint64_t)mapped.st_size, budget);
    else if (cached.st_nlink > 1) /* perf links, so a write to the program would change the entry */
        error = put_build(copy, id, cached_fd, (uint64_t)cached.st_size, budget);
    if (cached_fd >= 0)
        close(cached_fd);
    return error;
}

int buildid_cache_add_vdso(const struct build_id *id, const void *image, size_t size)
{
    AUTO_FREE char *entry = NULL;
    const int error = make_entry(id, VDSO_NAME, &entry);

    if (error)
        return error;

    AUTO_FREE char *copy = xasprintf("%s/" CACHED_VDSO, entry);
    struct stat cached;
    const int cached_fd = open_if_sound(copy, id, &cached);
    if (cached_fd < 0)
        return put_content(copy, &(struct content){.fd = -1, .bytes = image, .size = size});
    close(cached_fd);
    return 0;
}

uint64_t buildid_cache_layout_term(uint64_t start, const struct build_id *id)
{
    uint64_t first_bytes;

    memcpy(&first_bytes, id->bytes, sizeof first_bytes);

    const uint64_t hash = hash64(start ^ first_bytes);
    return hash64(hash ^ hash >> 32);
}

char *buildid_cache_kallsyms_name(uint64_t layout)
{
    return xasprintf(CACHED_KALLSYMS ".%016" PRIx64, layout);
}

char *buildid_cache_kallsyms_link(uint64_t text_start)
{
    return xasprintf(CACHED_KALLSYMS ".at.%016" PRIx64, text_start);
}

/* perf reads only "kallsyms", so that name becomes a link to the latest layout. */
int buildid_cache_add_kallsyms(const struct build_id *id, uint64_t text_start,
                               const kernel_module_list *modules, int fd)
{
    uint64_t layout = buildid_cache_layout_term(text_start, id);
    AUTO_FREE char *entry = NULL;
    int error = make_entry(id, KERNEL_BINARY, &entry);
    struct stat status;

    if (error)
        return error;
    array_each (module, modules)
        layout += buildid_cache_layout_term(module->start, &module->id);

    AUTO_FREE char *lines = kernel_modules_write_symbols(modules);
    AUTO_FREE char *name = buildid_cache_kallsyms_name(layout);
    AUTO_FREE char *copy = xasprintf("%s/%s", entry, name);
    AUTO_FREE char *latest = xasprintf("%s/" CACHED_KALLSYMS, entry);
    AUTO_FREE char *link = buildid_cache_kallsyms_link(text_start);
    AUTO_FREE char *latest_of_boot = xasprintf("%s/%s", entry, link);
    AUTO_FREE char *old = xasprintf("%s/" CACHED_OLD_KALLSYMS, entry);
    if (stat(copy, &status) != 0 || !status.st_size)
        error =
            put_content(copy, &(struct content){.fd = fd, .bytes = lines, .size = strlen(lines)});

    /* A list that perf has stored may be the only list that an earlier recording has. */
    if (!error && lstat(latest, &status) == 0 && S_ISREG(status.st_mode))
        rename(latest, old);
    return error ?: replace_with_link(latest_of_boot, name) ?: replace_with_link(latest, name);
}
