#include "src/symbols/buildid_cache.h"

#include "pmu/base/alloc.h"
#include "pmu/base/file.h"
#include "pmu/base/text.h"
#include "src/os/privilege.h"
#include "src/symbols/kallsyms.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* What is to be kept: a file, or else bytes. */
struct content {
    int fd;
    bool may_link;
    const void *bytes;
    size_t size;
};

static bool is_cached(const struct build_id *id, const char *leaf)
{
    AUTO_FREE char *path = build_cache_path(id, leaf);

    return path && access(path, F_OK) == 0;
}

/* From the cache's own folder down. The home directory must exist. */
static void make_parents(const char *folder, char *path)
{
    for (char *slash = path + strlen(folder); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

/* The entry gets its name only once it is whole. */
static int put_content(const char *path, const struct content *content)
{
    AUTO_FREE char *source = xasprintf("/proc/self/fd/%d", content->fd);
    AUTO_FREE char *temporary = xasprintf("%s.XXXXXX", path);

    if (content->may_link && linkat(AT_FDCWD, source, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0)
        return 0;

    const int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return errno;

    int error = content->bytes ? write_all(fd, content->bytes, content->size)
                               : copy_bytes(content->fd, fd, TO_THE_END);
    if ((close(fd) != 0 || (!error && rename(temporary, path) != 0)) && !error)
        error = errno;
    if (error)
        unlink(temporary);
    return error;
}

static int add_entry(const struct build_id *id, const char *name, const char *leaf,
                     const struct content *content)
{
    AUTO_FREE char *folder = build_cache_folder();

    if (!folder)
        return ENOENT;

    AUTO_FREE char *text = build_id_text(id);
    AUTO_FREE char *path = xasprintf("%s/%s/%s/%s", folder, name, text, leaf);
    AUTO_FREE char *target = xasprintf("../../%s/%s", name, text);
    AUTO_FREE char *link = build_id_path(folder, id);
    make_parents(folder, path);
    make_parents(folder, link);

    const int error = access(path, F_OK) == 0 ? 0 : put_content(path, content);
    if (error)
        return error;
    unlink(link);
    return symlink(target, link) == 0 || errno == EEXIST ? 0 : errno;
}

int cache_file(const struct build_id *id, const char *path, int fd)
{
    return is_cached(id, "elf")
               ? 0
               : add_entry(id, path + 1, "elf", &(struct content){fd, true, NULL, 0});
}

int cache_vdso(const struct build_id *id, const void *image, size_t size)
{
    return is_cached(id, "vdso")
               ? 0
               : add_entry(id, "[vdso]", "vdso", &(struct content){-1, false, image, size});
}

int cache_kallsyms(const struct build_id *id)
{
    if (is_cached(id, "kallsyms"))
        return 0;

    FILE *file = privileged_fopen(KALLSYMS_PATH);
    if (!file)
        return errno;

    const int error =
        add_entry(id, "[kernel.kallsyms]", "kallsyms", &(struct content){.fd = fileno(file)});
    fclose(file);
    return error;
}
