#include "src/capture/soft/address_space.h"

#include "pmu/base/text.h"
#include "src/capture/soft/jit/emit.h"
#include "src/capture/soft/ptrace/tracee.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Away from where the kernel puts things, so that those land where they would without auxcap. */
#define PREFERRED_ADDRESS UINT64_C(0x7e8000000000)

enum { BELOW_RED_ZONE = 256 };

/* Any two bytes that read as "syscall" will do, and the vdso has some. 0 if there are none. */
static uint64_t find_syscall_instruction(struct code_map *map)
{
    for (size_t i = map->mappings.count; i-- > 0;) {
        const struct address_range range = map->mappings.items[i].code.range;
        uint8_t page[CODE_PAGE_SIZE];

        for (uint64_t address = range.start; address < range.end; address += sizeof page) {
            const size_t size = code_map_read(map, address, page, sizeof page);
            const uint8_t *found = memmem(page, size, "\x0f\x05", 2);

            if (found)
                return address + (uint64_t)(found - page);
        }
    }
    return 0;
}

/* A limit on the size of files is meant for the recording, but would apply to this one too. */
static bool resize(int fd)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit.rlim_max, limit.rlim_max});

    const bool resized = ftruncate(fd, sizeof(struct region)) == 0;
    setrlimit(RLIMIT_FSIZE, &limit);
    return resized;
}

static struct region *map_here(pid_t tid, long tracee_fd)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/fd/%ld", (int)tid, tracee_fd);
    const int fd = open(path, O_RDWR | O_CLOEXEC);
    void *region = MAP_FAILED;

    if (fd < 0)
        return NULL;
    if (resize(fd))
        region = mmap(NULL, sizeof(struct region), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return region == MAP_FAILED ? NULL : region;
}

/* A forked child has its parent's region, and gets its own in the same place. */
static void share_region(struct space *space, struct injection *injection,
                         const struct space *parent)
{
    static const char name[] = "auxcap";
    const uint64_t name_address = injection->saved.rsp - BELOW_RED_ZONE;

    if (pwrite(space->map.memory_fd, name, sizeof name, (off_t)name_address) != sizeof name)
        return;

    const long fd = inject(injection, SYS_memfd_create, (uint64_t[6]){name_address, MFD_CLOEXEC});
    if (fd < 0)
        return;
    space->cache.region = map_here(injection->tid, fd);
    if (space->cache.region) {
        const long address =
            inject(injection, SYS_mmap,
                   (uint64_t[6]){parent ? parent->address : PREFERRED_ADDRESS,
                                 sizeof(struct region), PROT_READ | PROT_WRITE | PROT_EXEC,
                                 MAP_SHARED | (parent ? MAP_FIXED : 0), (uint64_t)fd});

        space->address = address > 0 ? (uint64_t)address : 0;
    }
    /* Or a core dump would be mostly this. */
    if (space->address)
        inject(injection, SYS_madvise,
               (uint64_t[6]){space->address, sizeof(struct region), MADV_DONTDUMP});
    inject(injection, SYS_close, (uint64_t[6]){(uint64_t)fd});
}

static void destroy(struct space *space)
{
    if (space->cache.region)
        munmap(space->cache.region, sizeof(struct region));
    cache_free(&space->cache);
    code_map_close(&space->map);
    free(space);
}

struct space *space_create(pid_t tid, const struct space *parent)
{
    struct space *space = xcalloc(1, sizeof *space);
    struct injection injection;

    if (code_map_open(&space->map, tid)) {
        if (parent) {
            space->map.ignored = parent->map.ignored;
            array_each (range, &parent->map.patched)
                *array_push(&space->map.patched) = *range;
        }
        code_map_refresh(&space->map, tid);
        if (injection_begin(&injection, tid, find_syscall_instruction(&space->map))) {
            share_region(space, &injection, parent);
            injection_end(&injection);
        }
    }
    if (!space->address) {
        destroy(space);
        return NULL;
    }
    space->map.ignored =
        (struct address_range){space->address, space->address + sizeof(struct region)};
    emit_reset(&space->cache);
    return space;
}

struct thread_area *space_join(struct space *space)
{
    bool *free_area = memchr(space->area_in_use, false, sizeof space->area_in_use);

    if (!free_area)
        return NULL;
    *free_area = true;
    space->users++;
    return &space->cache.region->threads[free_area - space->area_in_use];
}

void space_leave(struct space *space, const struct thread_area *area)
{
    space->area_in_use[area - space->cache.region->threads] = false;
    if (!--space->users)
        destroy(space);
}

uint64_t space_address_of(const struct space *space, const void *part)
{
    return space->address + (uint64_t)((const uint8_t *)part - space->cache.region->code);
}
