#include "src/capture/copy.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

int write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t wrote =
            TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));

        if (wrote < 0)
            return errno;
        done += (size_t)wrote;
    }
    return 0;
}

/* The files in /proc cannot be copied inside the kernel. */
int copy_bytes(int from, int to, uint64_t size)
{
    char block[64 * 1024];
    int error = 0;

    for (ssize_t got; size && !error; size -= (size_t)got) {
        got = TEMP_FAILURE_RETRY(read(from, block, MIN(size, sizeof block)));
        if (got <= 0)
            return got ? errno : 0;
        error = write_all(to, block, (size_t)got);
    }
    return error;
}

int copy_to_end(int from, int to)
{
    return copy_bytes(from, to, UINT64_MAX);
}
