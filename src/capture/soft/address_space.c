/* Maps auxcap's side of the memory that it shares with a traced process. */
#include "src/capture/soft/address_space.h"

#include "pmu/base/file.h"
#include "pmu/base/text.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

struct address_space *address_space_create(void)
{
    struct address_space *space = xcalloc(1, sizeof *space);

    space->map = NO_CODE_MAP;
    space->memfd = -1;
    return space;
}

void address_space_destroy(struct address_space *space)
{
    struct control_page *control = space->doorbell.control;

    if (control) {
        __atomic_store_n(&control->is_leaving, true, __ATOMIC_SEQ_CST);
        code_cache_unlink_all(&space->cache);
        doorbell_wake(&control->is_ready);
    }
    array_each (slot, &space->slots) {
        if (slot->area && slot->area->request)
            doorbell_wake(&slot->area->request);
        if (slot->area)
            munmap(slot->area, AREA_SIZE);
    }
    doorbell_close(&space->doorbell);
    code_cache_close(&space->cache);
    code_map_close(&space->map);
    if (space->memfd >= 0)
        close(space->memfd);
    free(space->slots.items);
    free(space);
}

/* RLIMIT_FSIZE is meant for the recording, but would also apply to the memfd. */
static bool resize(int fd)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit.rlim_max, limit.rlim_max});

    const bool resized = ftruncate(fd, WINDOW_SIZE) == 0;
    setrlimit(RLIMIT_FSIZE, &limit);
    return resized;
}

bool address_space_share(struct address_space *space, pid_t tid, int fd, int alarm)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/fd/%d", (int)tid, fd);
    char target[64] = "";

    if (readlink(path, target, sizeof target - 1) < 0 || !startswith(target, "/memfd:"))
        return false;

    /* Only a memfd takes the seal, without which the process could make auxcap's accesses fault. */
    space->memfd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return fcntl(space->memfd, F_ADD_SEALS, F_SEAL_SHRINK) == 0 && resize(space->memfd) &&
           code_cache_open(&space->cache, space->memfd) &&
           doorbell_open(&space->doorbell, space->cache.control, alarm);
}

void address_space_start(struct address_space *space)
{
    AUTO_FREE char *namespace = xasprintf("/proc/%d/ns/pid", (int)space->pid);
    struct control_page *control = space->cache.control;

    control->tracer_pid = file_is_same(namespace, "/proc/self/ns/pid") ? getpid() : 0;
    __atomic_store_n(&control->is_ready, true, __ATOMIC_SEQ_CST);
    doorbell_wake(&control->is_ready);
}

struct thread_slot *address_space_slot(struct address_space *space, uint32_t number)
{
    while (space->slots.count <= number)
        *array_push(&space->slots) = (struct thread_slot){0};

    struct thread_slot *slot = &space->slots.items[number];
    if (slot->area)
        return slot;

    void *area = mmap(NULL, AREA_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, space->memfd,
                      (off_t)thread_area_offset(number));
    slot->area = area == MAP_FAILED ? NULL : area;
    return slot->area ? slot : NULL;
}
