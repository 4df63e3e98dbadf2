/* Calls perf_event_open(2) and mmap(2) with auxcap's capabilities raised. */
#include "src/os/perf_event.h"

#include "src/os/privilege.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int perf_event_open_attr(const union event_attr *attr, pid_t pid, int cpu, int leader)
{
    /* A kernel that finds the attr too large overwrites attr.size. */
    union event_attr copy = *attr;

    privileges_raise();

    const long fd = syscall(SYS_perf_event_open, &copy, pid, cpu, leader, PERF_FLAG_FD_CLOEXEC);
    privileges_lower();
    return (int)fd;
}

int perf_event_try(union event_attr attr, pid_t pid, int cpu)
{
    /* An older kernel accepts this size as long as the fields that it lacks are 0. */
    attr.fields.size = sizeof attr;
    attr.fields.disabled = 1;

    const int fd = perf_event_open_attr(&attr, pid, cpu, -1);
    if (fd < 0)
        return errno;
    close(fd);
    return 0;
}

void *perf_event_mmap(int fd, uint64_t offset, uint64_t size, bool overwrite)
{
    if ((size_t)size != size) {
        errno = ENOMEM;
        return NULL;
    }
    privileges_raise();

    /* A writable mapping tells the kernel not to overwrite unread data. */
    void *address = mmap(NULL, (size_t)size, PROT_READ | (overwrite ? 0 : PROT_WRITE), MAP_SHARED,
                         fd, (off_t)offset);
    privileges_lower();
    return address == MAP_FAILED ? NULL : address;
}
