/* Looks for the recorded build of each binary, and never settles for another build. */
#include "src/trace/binaries.h"

#include "pmu/base/file.h"
#include "pmu/base/text.h"
#include "src/symbols/buildid_cache.h"
#include "src/symbols/vdso.h"
#include "src/trace/kernel_symbols.h"
#include "src/util/hashmap.h"

#include <pthread.h>
#include <sys/utsname.h>

struct slot {
    bool is_located, is_opened;
    char *path; /* of the file to open, or NULL */
    struct binary_code code;
};

struct opened_build {
    struct build_key {
        uint8_t bytes[BUILD_ID_LIMIT];
    } key;
    const struct dso *dso;
};

struct binaries {
    const struct recording *recording;
    const char *symfs;
    const char *copy;
    struct build_id copy_id;
    char *cache; /* NULL if there is none */
    char *kcore; /* NULL if the recording has none */

    pthread_mutex_t lock;
    struct slot *slots; /* by binary.index */
    HASHMAP_OF(struct opened_build) builds;
    ARRAY_OF(struct dso *) dsos;
    bool has_tried_kernel;
    struct kernel_symbols kernel;
};

const struct binary_advice *binary_state_advice(enum binary_state state)
{
    static const struct binary_advice advice[BINARY_STATE_COUNT] = {
        [BINARY_UNVERIFIED] =
            {"has no build ID in the recording, so it may be another build",
             "Link it with -Wl,--build-id (in Go, -ldflags=-B=gobuildid), and record with auxcap"},
        [BINARY_MISSING] = {"is not on this machine",
                            "Decode where it was recorded, or bring the code with auxcap archive"},
        [BINARY_MISMATCHED] = {"has changed since the recording",
                               "Put the recorded build in perf's cache (perf buildid-cache -a "
                               "FILE), or under a directory for --symfs"},
        [BINARY_AMBIGUOUS] =
            {"was the path of several files, which the recording does not tell apart",
             "Record again with auxcap, or with perf record --buildid-mmap"},
        [BINARY_GENERATED] = {"is JIT code, which no file holds", "Leave it out with --filter"},
        [BINARY_UPROBES] = {"holds the instructions that uprobes displaced",
                            "Record without uprobes"},
        [BINARY_NO_KCORE] = {"is kernel code, which the recording has no copy of",
                             "Record with --kcore, or trace only user space"},
        [BINARY_UNLOADED_MODULE] =
            {"was unloaded or replaced before its symbols were saved",
             "Keep the module loaded until the recording has ended, and record without -N"},
    };

    return &advice[state];
}

struct binaries *binaries_create(const struct recording *recording, struct binary_places places)
{
    struct binaries *binaries = xcalloc(1, sizeof *binaries);
    AUTO_FREE char *kcore = xasprintf("%s/kcore_dir/kcore", recording->input.path);
    struct elf_file copy;

    binaries->recording = recording;
    binaries->symfs = places.symfs;
    binaries->copy = places.copy;
    if (places.copy && !elf_file_open(&copy, places.copy)) {
        binaries->copy_id = copy.id;
        elf_file_close(&copy);
    }
    binaries->cache = places.buildid_dir ? xstrdup(places.buildid_dir) : buildid_cache_folder();
    binaries->kcore = recording->input.data_path && file_is_regular(kcore) ? xstrdup(kcore) : NULL;
    binaries->slots =
        xcalloc(recording->sideband.maps.binaries.list.count + 1, sizeof *binaries->slots);
    pthread_mutex_init(&binaries->lock, NULL);
    return binaries;
}

void binaries_free(struct binaries *binaries)
{
    if (!binaries)
        return;
    for (size_t i = 0; i < binaries->recording->sideband.maps.binaries.list.count; i++)
        free(binaries->slots[i].path);
    array_each (dso, &binaries->dsos)
        dso_close(*dso);
    kernel_symbols_close(&binaries->kernel);
    pthread_mutex_destroy(&binaries->lock);
    hashmap_free(&binaries->builds);
    free(binaries->dsos.items);
    free(binaries->slots);
    free(binaries->cache);
    free(binaries->kcore);
    free(binaries);
}

/* Takes over `path`, which may be NULL. True if the file there will do. */
static bool try_path(struct slot *slot, const struct binary *binary, char *path)
{
    struct elf_file file;

    if (!path || elf_file_open(&file, path)) {
        free(path);
        return false;
    }

    const bool matches = binary->id.size
                             ? build_id_matches(&file.id, &binary->id)
                             : !binary->fingerprint || file.fingerprint == binary->fingerprint;
    elf_file_close(&file);
    if (!matches) {
        slot->code.state = BINARY_MISMATCHED;
        free(path);
        return false;
    }
    slot->code.state = binary->id.size ? BINARY_VERIFIED : BINARY_UNVERIFIED;
    slot->path = path;
    return true;
}

static bool try_caches(const struct binaries *binaries, const struct binary *binary,
                       struct slot *slot, const char *name)
{
    const char *archived = binaries->recording->input.archived_code;

    return try_path(slot, binary, buildid_cache_path(archived, &binary->id, name)) ||
           try_path(slot, binary, buildid_cache_path(binaries->cache, &binary->id, name));
}

/*
 * The user vouches for a file without a build ID, which may be a copy that still has its symbols.
 */
static bool try_symfs(const struct binaries *binaries, const struct binary *binary,
                      struct slot *slot)
{
    struct binary wanted = *binary;

    if (!binary->is_ambiguous)
        wanted.fingerprint = 0;
    return try_path(slot, &wanted, xasprintf("%s%s", binaries->symfs, binary->path));
}

static void locate_file(const struct binaries *binaries, const struct binary *binary,
                        struct slot *slot)
{
    const char *archived = binaries->recording->input.archived_code;
    const bool has_path = binary->path[0] == '/';

    if (build_id_matches(&binaries->copy_id, &binary->id) &&
        try_path(slot, binary, xstrdup(binaries->copy)))
        return;
    if (has_path && binaries->symfs && try_symfs(binaries, binary, slot))
        return;

    /* An archive comes first, because it also has the separate debug file. */
    if (try_path(slot, binary, buildid_cache_path(archived, &binary->id, CACHED_ELF)))
        return;

    /* With --symfs, this machine's file of that name is used only if its build ID matches. */
    if (has_path && (binary->id.size || !binaries->symfs) &&
        try_path(slot, binary, xstrdup(binary->path)))
        return;
    try_path(slot, binary, buildid_cache_path(binaries->cache, &binary->id, CACHED_ELF));
}

/* Without a build ID, the kernel's release and architecture stand in for the vdso's path. */
static enum binary_state check_own_vdso(const struct binaries *binaries,
                                        const struct binary *binary)
{
    const struct metadata *metadata = recording_metadata(binaries->recording);
    struct utsname host;
    const struct vdso vdso = vdso_of_this_process();

    if (!vdso.image)
        return BINARY_MISSING;
    if (binary->id.size)
        return build_id_matches(&vdso.id, &binary->id) ? BINARY_VERIFIED : BINARY_MISSING;
    if (streq(binary->path, VDSO_NAME) != (sizeof(void *) == sizeof(uint64_t)) ||
        uname(&host) != 0 || !streq(metadata->kernel ?: "", host.release) ||
        !streq(metadata->arch ?: "", host.machine))
        return BINARY_MISSING;
    return BINARY_UNVERIFIED;
}

static void locate(const struct binaries *binaries, const struct binary *binary, struct slot *slot)
{
    slot->is_located = true;
    slot->code.state = BINARY_MISSING;
    if (binary->kind == BINARY_KERNEL) {
        slot->code.state = binaries->kcore ? BINARY_VERIFIED : BINARY_NO_KCORE;
    } else if (binary->kind == BINARY_UPROBES_PAGE) {
        slot->code.state = BINARY_UPROBES;
    } else if (binary->kind == BINARY_ANONYMOUS) {
        /* A memfd can hold a whole ELF file. */
        if (!try_caches(binaries, binary, slot, CACHED_ELF))
            slot->code.state = BINARY_GENERATED;
    } else if (binary->is_ambiguous && !binary->fingerprint) {
        slot->code.state = BINARY_AMBIGUOUS;
    } else if (binary->kind == BINARY_FILE) {
        locate_file(binaries, binary, slot);
    } else if (!try_caches(binaries, binary, slot, CACHED_VDSO)) {
        slot->code.state = check_own_vdso(binaries, binary);
    }
}

static void open_kernel(struct binaries *binaries)
{
    binaries->has_tried_kernel = true;
    binaries->kernel = kernel_symbols_open(binaries->recording, binaries->cache, binaries->kcore);
    array_each (mapping, &binaries->recording->sideband.maps.mappings) {
        if (mapping->binary->kind == BINARY_KERNEL &&
            !kernel_symbols_describe(&binaries->kernel, mapping))
            binaries->slots[mapping->binary->index] =
                (struct slot){true, true, .code.state = BINARY_UNLOADED_MODULE};
    }
}

static const struct dso *open_file(struct binaries *binaries, const struct binary *binary,
                                   const char *path)
{
    struct build_key key;
    const char *error;

    memcpy(key.bytes, binary->id.bytes, sizeof key.bytes);

    const struct opened_build *known =
        binary->id.size ? hashmap_find(&binaries->builds, &key) : NULL;
    if (known)
        return known->dso;

    const struct vdso vdso = vdso_of_this_process();
    struct dso *dso = path ? dso_open(path, binary->path, binaries->symfs, &error)
                           : dso_open_image(binary->path, vdso.image, vdso.size);

    /* The file may have been replaced since it was located. */
    if (!dso || (binary->id.size && !build_id_matches(&dso->id, &binary->id))) {
        dso_close(dso);
        return NULL;
    }
    *array_push(&binaries->dsos) = dso;
    if (binary->id.size)
        hashmap_add(&binaries->builds, &key)->dso = dso;
    return dso;
}

static void open_slot(struct binaries *binaries, const struct binary *binary, struct slot *slot)
{
    struct binary_code *code = &slot->code;

    slot->is_opened = true;
    if (binary->kind == BINARY_KERNEL) {
        code->dso = binaries->kernel.dso;
        if (!code->dso || !code->dso->segments.count)
            code->state = BINARY_NO_KCORE;
    } else if (code->state == BINARY_VERIFIED || code->state == BINARY_UNVERIFIED) {
        code->dso = open_file(binaries, binary, slot->path);
        if (!code->dso)
            code->state = BINARY_MISMATCHED;
    }
}

static struct binary_code look_up(struct binaries *binaries, const struct binary *binary,
                                  bool opens)
{
    struct slot *slot = &binaries->slots[binary->index];

    pthread_mutex_lock(&binaries->lock);
    if (opens && binary->kind == BINARY_KERNEL && !binaries->has_tried_kernel)
        open_kernel(binaries);
    if (!slot->is_located)
        locate(binaries, binary, slot);
    if (opens && !slot->is_opened)
        open_slot(binaries, binary, slot);

    const struct binary_code code = slot->code;
    pthread_mutex_unlock(&binaries->lock);
    return code;
}

struct binary_code binaries_get(struct binaries *binaries, const struct binary *binary)
{
    return look_up(binaries, binary, true);
}

enum binary_state binaries_check(struct binaries *binaries, const struct binary *binary)
{
    return look_up(binaries, binary, false).state;
}

const char *binaries_file_path(struct binaries *binaries, const struct binary *binary)
{
    const bool is_kernel = binary->kind == BINARY_KERNEL;

    look_up(binaries, binary, is_kernel);
    return is_kernel ? binaries->kernel.path : binaries->slots[binary->index].path;
}

const char *binaries_find_changed(struct binaries *binaries)
{
    const char *path = NULL;

    pthread_mutex_lock(&binaries->lock);
    array_each (dso, &binaries->dsos) {
        if (!path && dso_has_changed(*dso))
            path = (*dso)->path;
    }
    pthread_mutex_unlock(&binaries->lock);
    return path;
}
