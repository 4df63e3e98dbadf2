#include "src/capture/output/build_ids.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/symbols/buildid_cache.h"
#include "src/perfdata/records.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <search.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { MISC_HAS_ID_SIZE = 1 << 15 };

struct mapped_file {
    char *path;
    pid_t pid; /* that mapped it first */
    dev_t device;
    uint64_t inode;
};

static int compare_paths(const void *left, const void *right)
{
    return strcmp(((const struct mapped_file *)left)->path,
                  ((const struct mapped_file *)right)->path);
}

static void free_file(void *file)
{
    free(((struct mapped_file *)file)->path);
    free(file);
}

void mapped_files_add(struct mapped_files *files, struct cursor body)
{
    struct mapped_file *file = xcalloc(1, sizeof *file);

    file->pid = (pid_t)take_u32(&body);
    take_bytes(&body, sizeof(uint32_t) + 3 * sizeof(uint64_t)); /* tid, address, length, offset */

    const uint32_t major = take_u32(&body);
    file->device = makedev(major, take_u32(&body));
    file->inode = take_u64(&body);
    take_bytes(&body, 2 * sizeof(uint64_t)); /* generation, protection and flags */
    file->path = cursor_text(body);

    pthread_mutex_lock(&files->lock);
    files->has_vdso |= same_text(file->path, "[vdso]");

    struct mapped_file **slot = file->inode ? tsearch(file, &files->tree, compare_paths) : NULL;
    if (!slot || *slot != file)
        free_file(file);
    pthread_mutex_unlock(&files->lock);
}

void mapped_files_free(struct mapped_files *files)
{
    tdestroy(files->tree, free_file);
    files->tree = NULL;
}

/* An overlay shows other numbers than the kernel reported, so only a like device can tell. */
static bool is_same_file(const struct stat *status, const struct mapped_file *file)
{
    return S_ISREG(status->st_mode) &&
           (status->st_dev != file->device || status->st_ino == file->inode);
}

static void put_entry(struct buffer *section, uint16_t mode, const char *path, struct build_id id)
{
    if (!id.size)
        return;

    const size_t start = record_begin(section, 0, mode | MISC_HAS_ID_SIZE);
    put_u32(section, (uint32_t)-1); /* the host, not a guest */
    put_bytes(section, &id, sizeof id);
    put_zeros(section, round_up(sizeof id, RECORD_ALIGNMENT) - sizeof id);
    put_padded_text(section, path, STRING_ALIGNMENT);
    record_end(section, start);
}

struct listing {
    struct buffer *section;
    struct build_id_job job;
    int cache_error; /* the first, after which nothing more is tried */
};

static bool is_to_be_cached(const struct listing *listing, const struct build_id *id)
{
    return listing->job.to_cache && !listing->cache_error && id->size > 1;
}

/* Through its process while that lives, as it may be in a container. */
static int open_mapped(const struct mapped_file *file)
{
    AUTO_FREE char *in_process = xasprintf("/proc/%d/root%s", (int)file->pid, file->path);
    const char *paths[] = {in_process, file->path};
    struct stat status;

    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        if (stat(paths[i], &status) == 0 && is_same_file(&status, file))
            return open(paths[i], O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    }
    return -1;
}

static void put_file(const void *node, VISIT visit, void *context)
{
    const struct mapped_file *file = *(struct mapped_file *const *)node;
    const int fd = visit == postorder || visit == leaf ? open_mapped(file) : -1;
    struct listing *listing = context;

    if (fd < 0)
        return;

    const struct build_id id = build_id_of_file(fd);
    put_entry(listing->section, PERF_RECORD_MISC_USER, file->path, id);
    if (is_to_be_cached(listing, &id))
        listing->cache_error = cache_file(&id, file->path, fd);
    close(fd);
}

static void put_kernel(struct listing *listing)
{
    const struct build_id id = build_id_of_running_kernel();

    put_entry(listing->section, PERF_RECORD_MISC_KERNEL, "[kernel.kallsyms]", id);
    if (is_to_be_cached(listing, &id) && listing->job.with_kallsyms)
        listing->cache_error = cache_kallsyms(&id);
}

/* Only if it is cached: given an ID without a copy, perf no longer falls back on its own vdso. */
static void put_vdso(struct listing *listing)
{
    const uint8_t *image = (const uint8_t *)getauxval(AT_SYSINFO_EHDR); // NOLINT(*-int-to-ptr)
    const ElfW(Ehdr) *header = (const void *)image;
    struct build_id id = {0};

    for (unsigned i = 0; image && !id.size && i < header->e_phnum; i++) {
        const ElfW(Phdr) *segment = (const ElfW(Phdr) *)(image + header->e_phoff) + i;

        if (segment->p_type == PT_NOTE)
            id = build_id_in_notes(
                (struct cursor){.bytes = image + segment->p_offset, .left = segment->p_filesz});
    }
    if (!image || !is_to_be_cached(listing, &id))
        return;
    listing->cache_error =
        cache_vdso(&id, image, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
    if (!listing->cache_error)
        put_entry(listing->section, PERF_RECORD_MISC_USER, "[vdso]", id);
}

void put_build_ids(struct buffer *section, const struct mapped_files *files,
                   struct build_id_job job, struct problems *problems)
{
    struct listing listing = {section, job, 0};

    if (job.with_kernel)
        put_kernel(&listing);
    if (files->has_vdso)
        put_vdso(&listing);
    twalk_r(files->tree, put_file, &listing);
    /* Without a home of one's own there is no cache, and that is no fault. */
    if (listing.cache_error && listing.cache_error != ENOENT && listing.cache_error != EACCES)
        problem_warning(problems, NOWHERE, NULL,
                        "cannot keep the code in ~/.debug (%s), so \"perf archive\" will lack it. "
                        "Make room, or use -N",
                        strerror(listing.cache_error));
}
