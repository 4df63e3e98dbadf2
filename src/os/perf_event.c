#include "src/os/perf_event.h"

#include "src/os/privilege.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int open_event(const union event_attr *attr, pid_t pid, int cpu, int leader)
{
    /* A kernel that finds the attr too large writes its own size into it. */
    union event_attr copy = *attr;

    privileges_raise();

    const long fd = syscall(SYS_perf_event_open, &copy, pid, cpu, leader, PERF_FLAG_FD_CLOEXEC);
    privileges_lower();
    return (int)fd;
}

void *map_ring(int fd, uint64_t offset, size_t size, bool overwrite)
{
    privileges_raise();

    /* Being writable is what tells the kernel not to overwrite what has not been read. */
    void *address =
        mmap(NULL, size, PROT_READ | (overwrite ? 0 : PROT_WRITE), MAP_SHARED, fd, (off_t)offset);
    privileges_lower();
    return address == MAP_FAILED ? NULL : address;
}

uint64_t monotonic_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
