/* Chooses the files of an archive. A recording names arbitrary paths, so each file is verified. */
#include "src/report/archive/archive.h"

#include "pmu/base/file.h"
#include "pmu/base/text.h"
#include "src/perfdata/directory.h"
#include "src/report/archive/tar.h"
#include "src/symbols/buildid_cache.h"
#include "src/symbols/vdso.h"
#include "src/util/hashmap.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#define KALLSYMS_LIMIT (256 * MIB)

struct packed_build {
    struct packed_key {
        uint8_t bytes[BUILD_ID_LIMIT];
    } key;
};

struct packer {
    const struct archive_job *job;
    struct archive_contents *contents;
    struct tar *tar;
    struct binaries *binaries;
    char *cache; /* the path of the cache in the archive */
    HASHMAP_OF(struct packed_build) builds;
    bool has_seen_kernel;
};

static void begin_file(const struct packer *packer, const char *path, const char *name,
                       uint64_t size)
{
    tar_add_file(packer->tar, path, size);
    *array_push(&packer->contents->packed) = (struct packed_file){xstrdup(name), size};
}

static void pack_bytes(const struct packer *packer, const char *path, const char *name,
                       const void *bytes, size_t size)
{
    begin_file(packer, path, name, size);
    tar_write(packer->tar, bytes, size);
}

static void note_missing(const struct packer *packer, const char *name, const char *problem,
                         const char *remedy)
{
    *array_push(&packer->contents->missing) = xasprintf("%s %s. %s", name, problem, remedy);
}

/* `part` is NULL for a recording that is a single file. */
static bool pack_input(const struct packer *packer, struct input *input, const char *part)
{
    const struct archive_job *job = packer->job;
    AUTO_FREE char *path = xasprintf("%s/" ARCHIVED_RECORDING_NAME "%s%s", job->directory,
                                     part ? "/" : "", part ?: "");
    AUTO_FREE char *block = xreallocarray(NULL, INPUT_WINDOW, 1);

    begin_file(packer, path, input->name, input->size);
    for (uint64_t done = 0; done < input->size && !job->out->error; done += INPUT_WINDOW) {
        const size_t size = (size_t)MIN(input->size - done, INPUT_WINDOW);

        if (!input_read(input, done, block, size))
            return problem_fail(job->problems, input->name, "cannot read it: %s",
                                input->error ? strerror(input->error) : "it has become shorter");
        tar_write(packer->tar, block, size);
        recording_goes_on(job->recording, done, input->size);
    }
    return true;
}

static bool pack_part(const struct packer *packer, const char *directory, const char *part)
{
    AUTO_FREE char *name = xasprintf("%s/%s", directory, part);
    const int fd = directory_open_part(directory, part);

    if (fd < 0) {
        AUTO_FREE char *problem = errno == ELOOP ? xstrdup("is a symbolic link")
                                                 : xasprintf("cannot be read: %s", strerror(errno));

        note_missing(packer, name, problem, "Put a readable copy in its place");
        return true;
    }

    struct input input = {name, fd, (uint64_t)lseek(fd, 0, SEEK_END), 0};
    const bool packed = pack_input(packer, &input, part);
    close(fd);
    return packed;
}

static bool pack_recording(const struct packer *packer)
{
    struct recording_input *input = &packer->job->recording->input;
    string_list parts = input->data_path ? directory_list_parts(input->path) : (string_list){0};
    bool ok = pack_input(packer, &input->file, input->data_path ? "data" : NULL);

    array_each (part, &parts)
        ok = ok && pack_part(packer, input->path, *part);
    string_list_free(&parts);
    return ok;
}

/* The caller frees the path. */
static char *entry_path(const struct packer *packer, const struct build_id *id, const char *name)
{
    AUTO_FREE char *entry = build_id_path(packer->cache, id);

    return xasprintf("%s/%s", entry, name);
}

/* The ID is checked on the very bytes that are packed. */
static bool pack_elf(const struct packer *packer, const char *source, const struct build_id *id,
                     const char *entry_name, const char *name)
{
    AUTO_FREE char *path = entry_path(packer, id, entry_name);
    struct elf_file file;
    const bool matches = !elf_file_open(&file, source) && build_id_matches(&file.id, id);

    if (matches)
        pack_bytes(packer, path, name, file.bytes, file.size);

    const bool is_unchanged = matches && !elf_file_has_changed(&file, source);
    elf_file_close(&file);
    return is_unchanged || problem_fail(packer->job->problems, source,
                                        "the file changed while auxcap read it. Run the command "
                                        "again");
}

static bool pack_debug_file(const struct packer *packer, const struct binary *binary,
                            const char *source)
{
    const char *error;
    struct dso *dso = dso_open(source, binary->path, packer->job->places.symfs, &error);
    const bool ok =
        !dso || !dso->debug_path ||
        pack_elf(packer, dso->debug_path, &binary->id, CACHED_DEBUG_FILE, dso->debug_path);

    dso_close(dso);
    return ok;
}

static bool pack_verified(struct packer *packer, const struct binary *binary)
{
    const char *source = binaries_file_path(packer->binaries, binary);
    struct packed_key key;

    memcpy(key.bytes, binary->id.bytes, sizeof key.bytes);
    if (hashmap_find(&packer->builds, &key))
        return true;
    hashmap_add(&packer->builds, &key);
    if (binary->kind != BINARY_VDSO)
        return pack_elf(packer, source, &binary->id, CACHED_ELF, binary->path) &&
               pack_debug_file(packer, binary, source);
    if (source)
        return pack_elf(packer, source, &binary->id, CACHED_VDSO, binary->path);

    const struct vdso vdso = vdso_of_this_process();
    AUTO_FREE char *path = entry_path(packer, &binary->id, CACHED_VDSO);
    pack_bytes(packer, path, binary->path, vdso.image, vdso.size);
    return true;
}

/* A copy from the cache already says which modules it describes. */
static char *read_kallsyms(const char *path)
{
    char *symbols = path ? file_read(path, KALLSYMS_LIMIT, NULL) : NULL;

    if (symbols && streq(path, KALLSYMS_PATH)) {
        kernel_module_list modules = kernel_modules_read(fopen(MODULES_PATH, "re"));
        AUTO_FREE char *lines = kernel_modules_write_symbols(&modules);

        text_append(&symbols, "%s", lines);
        kernel_modules_free(&modules);
    }
    return symbols;
}

/* perf looks for kallsyms under the kernel's name, and auxcap follows the link. */
static bool pack_kallsyms(const struct packer *packer, const struct binary *kernel)
{
    AUTO_FREE char *symbols = read_kallsyms(binaries_file_path(packer->binaries, kernel));

    if (!symbols)
        return false;

    AUTO_FREE char *id = build_id_text(&kernel->id);
    AUTO_FREE char *path = xasprintf("%s/" KERNEL_BINARY "/%s/" CACHED_KALLSYMS, packer->cache, id);
    AUTO_FREE char *link = build_id_path(packer->cache, &kernel->id);
    AUTO_FREE char *target = xasprintf("../../" KERNEL_BINARY "/%s", id);
    pack_bytes(packer, path, KERNEL_BINARY, symbols, strlen(symbols));
    tar_add_link(packer->tar, link, target);
    return true;
}

/* A recording from --kcore has the kernel's code and symbols among its own files. */
static void pack_kernel(struct packer *packer, const struct binary *kernel)
{
    const struct recording *recording = packer->job->recording;
    const enum binary_state state = binaries_check(packer->binaries, kernel);

    packer->has_seen_kernel = true;
    if (!recording->input.kallsyms && !kernel->id.size)
        note_missing(packer, KERNEL_BINARY, binary_state_advice(BINARY_UNVERIFIED)->problem,
                     "Record with auxcap");
    else if (!recording->input.kallsyms && !pack_kallsyms(packer, kernel))
        note_missing(packer, KERNEL_BINARY,
                     "has no symbols on this machine that match the recording",
                     "Run auxcap archive where it was recorded, as the user who recorded it");
    if (state != BINARY_VERIFIED && recording->has_trace)
        note_missing(packer, KERNEL_BINARY, binary_state_advice(state)->problem,
                     binary_state_advice(state)->remedy);
}

static bool pack_binary(struct packer *packer, const struct binary *binary)
{
    if (binary->kind == BINARY_KERNEL) {
        if (binary->anchor && !packer->has_seen_kernel)
            pack_kernel(packer, binary);
        return true;
    }

    /* No file holds the legacy system call page of x86-64, and it has no code that runs. */
    if (streq(binary->path, "[vsyscall]"))
        return true;

    const enum binary_state state = binaries_check(packer->binaries, binary);
    if (state == BINARY_VERIFIED)
        return pack_verified(packer, binary);
    if (state == BINARY_MISSING)
        note_missing(packer, binary->path, binary_state_advice(state)->problem,
                     "Name a directory that has it with --symfs or --buildid-dir");
    else
        note_missing(packer, binary->path, binary_state_advice(state)->problem,
                     binary_state_advice(state)->remedy);
    return true;
}

bool archive_write(const struct archive_job *job, struct archive_contents *contents)
{
    const struct maps *maps = &job->recording->sideband.maps;
    struct packer packer = {job, contents, .tar = tar_begin(job->out)};

    if (!packer.tar)
        return problem_fail(job->problems, NULL,
                            "this build of auxcap has no zstd, which an archive needs. Install "
                            "libzstd-dev, and build again");
    packer.binaries = binaries_create(job->recording, job->places);
    packer.cache = xasprintf("%s/" ARCHIVED_CODE_NAME, job->directory);
    tar_add_directory(packer.tar, job->directory);

    bool ok = pack_recording(&packer);
    array_each (binary, &maps->binaries.list)
        ok = ok && (job->out->error || pack_binary(&packer, *binary));
    if (maps->dropped_records)
        note_missing(&packer, "Code that was mapped late", "is past auxcap's limit on mappings",
                     "Record for a shorter time");
    string_list_sort(&contents->missing);
    contents->compressed_size = tar_end(packer.tar);
    hashmap_free(&packer.builds);
    free(packer.cache);
    binaries_free(packer.binaries);
    return ok;
}

void archive_contents_free(struct archive_contents *contents)
{
    array_each (file, &contents->packed)
        free(file->name);
    free(contents->packed.items);
    string_list_free(&contents->missing);
}
