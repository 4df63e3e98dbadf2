/* Collects the mapped builds, and puts their IDs in MMAP2 records and in the header. */
#include "src/capture/output/build_ids.h"

#include "pmu/base/text.h"
#include "src/os/privilege.h"
#include "src/symbols/buildid_cache.h"
#include "src/symbols/kallsyms.h"
#include "src/symbols/vdso.h"

#include <errno.h>
#include <search.h>
#include <sys/stat.h>
#include <unistd.h>

/* What a mapped file tells about itself: at most one of these. */
struct identity {
    struct build_id id;
    uint32_t fingerprint;
};

void mapped_files_init(struct mapped_files *files, enum caching caching)
{
    *files = (struct mapped_files){
        .caching = caching, .vdso = vdso_of_this_process().id, .lock = PTHREAD_MUTEX_INITIALIZER};
    clock_gettime(CLOCK_REALTIME_COARSE, &files->start);
    if (caching != CACHING_NO_IDS && caching != CACHING_OFF)
        files->cacher = code_cacher_start();
}

static void free_build(void *build)
{
    free(((struct mapped_build *)build)->file.path);
    free(build);
}

void mapped_files_free(struct mapped_files *files)
{
    if (files->cacher)
        code_cacher_finish(files->cacher, NULL, 0);
    tdestroy(files->tree, free_build);
    free(files->builds.items);
    *files = (struct mapped_files){0};
}

static int compare_builds(const void *left_build, const void *right_build)
{
    const struct mapped_build *left = left_build;
    const struct mapped_build *right = right_build;

    return build_id_compare(&left->id, &right->id) ?: strcmp(left->file.path, right->file.path);
}

static struct mapped_build *add_build(struct mapped_files *files, const struct mapped_build *wanted)
{
    pthread_mutex_lock(&files->lock);

    struct mapped_build *const *known = tfind(wanted, &files->tree, compare_builds);
    struct mapped_build *build = known ? *known : xcalloc(1, sizeof *build);
    if (!known) {
        *build = *wanted;
        build->file.path = xstrdup(wanted->file.path);
        *array_push(&files->builds) = build;
        tsearch(build, &files->tree, compare_builds);
    }
    pthread_mutex_unlock(&files->lock);
    return build;
}

static bool is_older_than_recording(const struct mapped_files *files, int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && (status.st_ctim.tv_sec != files->start.tv_sec
                                           ? status.st_ctim.tv_sec < files->start.tv_sec
                                           : status.st_ctim.tv_nsec < files->start.tv_nsec);
}

/*
 * The kernel gives no ID before Linux 5.12, or if the note is not in memory. The right inode is no
 * proof, because cp rewrites a file in place. So the file must be unchanged, or still be mapped.
 */
static struct identity read_identity(const struct mapped_files *files,
                                     const struct mapped_file *file, const struct mmap_record *mmap,
                                     enum mapping_origin origin)
{
    const int fd = mapped_file_open_by_inode(file, mmap);

    /* A file that this user may not read can still be the right file. */
    if (fd < 0 && access(file->path, R_OK) != 0 && errno == EACCES)
        return (struct identity){0};
    if (fd < 0)
        return (struct identity){.fingerprint = FINGERPRINT_OF_LOST_FILE};

    const struct build_id id = build_id_of_file(fd);
    const bool verified =
        id.size && (origin == MAPPING_FROM_PROC || is_older_than_recording(files, fd) ||
                    mapped_file_is_still_mapped(mmap));
    const struct identity identity =
        verified ? (struct identity){.id = id}
                 : (struct identity){.fingerprint = build_id_fingerprint(fd)};
    close(fd);
    return identity;
}

/* A 32-bit process on a 64-bit kernel has another vdso than a 64-bit process. */
static void add_vdso(struct mapped_files *files, uint8_t *record, const struct mmap_record *mmap)
{
    if (!files->vdso.size || (mmap->start > UINT32_MAX) != (sizeof(void *) > sizeof(uint32_t)))
        return;
    mmap2_record_set_build_id(record, &files->vdso);
    pthread_mutex_lock(&files->lock);
    files->has_vdso = true;
    pthread_mutex_unlock(&files->lock);
}

void mapped_files_add(struct mapped_files *files, uint8_t *record, enum mapping_origin origin)
{
    struct perf_event_header header;
    struct mmap_record mmap;

    memcpy(&header, record, sizeof header);

    const struct cursor body = {.bytes = record + sizeof header,
                                .left = header.size - sizeof header};
    if (files->caching == CACHING_NO_IDS ||
        !mmap_record_parse(PERF_RECORD_MMAP2, header.misc, body, &mmap) || mmap.is_data)
        return;

    AUTO_FREE char *path = cursor_text(mmap.path);
    struct mapped_build wanted = {.file = {mmap.tid, {mmap.start, mmap.start + mmap.size}, path},
                                  .id = mmap.build_id};
    if (streq(path, VDSO_NAME))
        add_vdso(files, record, &mmap);
    if (!wanted.id.size && mmap.inode) {
        const struct identity identity = read_identity(files, &wanted.file, &mmap, origin);

        wanted.id = identity.id;
        mmap2_record_set_fingerprint(record, identity.fingerprint);
    }
    if (!wanted.id.size)
        return;
    mmap2_record_set_build_id(record, &wanted.id);

    struct mapped_build *build = add_build(files, &wanted);
    if (files->cacher && (origin == MAPPING_FROM_KERNEL || files->caching == CACHING_EARLY))
        code_cacher_add(files->cacher, build, &wanted.file);
}

void mapped_files_put_section(const struct mapped_files *files, const struct kernel_code *kernel,
                              struct buffer *section)
{
    const struct vdso vdso = vdso_of_this_process();

    if (files->caching == CACHING_NO_IDS)
        return;
    buffer_put(section, kernel->build_ids.bytes, kernel->build_ids.size);

    /* Given this entry without a copy in the cache, perf no longer falls back on its own vdso. */
    if (files->has_vdso && files->cacher &&
        buildid_cache_add_vdso(&vdso.id, vdso.image, vdso.size) == 0)
        record_put_build_id(section, PERF_RECORD_MISC_USER, VDSO_NAME, &vdso.id);

    /*
     * perf before 5.12 ignores the IDs in MMAP2 records. It gives a path's last entry to the first
     * build that is mapped there, and reads a later build from the path.
     */
    for (size_t i = files->builds.count; i-- > 0;)
        record_put_build_id(section, PERF_RECORD_MISC_USER, files->builds.items[i]->file.path,
                            &files->builds.items[i]->id);
}

static int cache_kallsyms(const struct kernel_code *kernel)
{
    FILE *file = privileges_fopen(KALLSYMS_PATH);

    if (!file)
        return errno;

    kernel_module_list modules = kernel_modules_read(privileges_fopen(MODULES_PATH));
    const int error =
        buildid_cache_add_kallsyms(&kernel->id, kernel->text_start, &modules, fileno(file));
    kernel_modules_free(&modules);
    fclose(file);
    return error;
}

void mapped_files_finish_cache(struct mapped_files *files, const struct kernel_code *kernel,
                               struct problems *problems)
{
    const struct vdso vdso = vdso_of_this_process();

    if (!files->cacher)
        return;

    int error = code_cacher_finish(files->cacher, files->builds.items, files->builds.count);
    files->cacher = NULL;
    if (!error && files->has_vdso)
        error = buildid_cache_add_vdso(&vdso.id, vdso.image, vdso.size);
    if (!error && kernel->id.size && kernel->text_start)
        error = cache_kallsyms(kernel);

    /* A user without a writable home directory has no cache, which is not an error. */
    if (error && error != ENOENT && error != EACCES && error != EROFS)
        problem_warning(problems, NO_LOCATION, NULL,
                        "cannot copy the traced code to ~/.debug: %s. The recording decodes only "
                        "while the files stay in place. Free some space, or use -N",
                        strerror(error));
}
