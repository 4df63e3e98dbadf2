/*
 * Usage: open_events PMU_TYPE AUX_PAGES <CONFIGS
 *
 * Asks a driver for its verdict on each line of config, config1, config2 and config3, with nothing
 * of auxcap's. It prints 1 if the event opens on CPU 0, and then traces into AUX_PAGES unless that
 * is 0. Otherwise it prints 0.
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096, CONFIG3_WORD = 16 };

/* Older headers have no config3. */
union attr {
    struct perf_event_attr fields;
    __u64 words[CONFIG3_WORD + 1];
};

static void emit(void)
{
    const int fd = open("/sys/module/fake_trace/parameters/emit", O_WRONLY | O_CLOEXEC);

    if (fd < 0 || write(fd, "256", 3) != 3)
        abort();
    close(fd);
}

static bool traces(int fd, size_t aux_size)
{
    struct perf_event_mmap_page *control =
        mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (control == MAP_FAILED)
        abort();
    control->aux_offset = 2 * PAGE;
    control->aux_size = aux_size;

    void *aux = mmap(NULL, aux_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 2 * PAGE);
    if (aux != MAP_FAILED) {
        ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
        emit();
        ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
        munmap(aux, aux_size);
    }

    const bool has_trace = control->aux_head != 0;
    munmap(control, 2 * PAGE);
    return has_trace;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;

    const size_t aux_size = strtoul(argv[2], NULL, 0) * PAGE;
    union attr attr = {.words = {0}};
    attr.fields.type = (__u32)strtoul(argv[1], NULL, 0);
    attr.fields.size = sizeof attr;
    attr.fields.sample_period = 4096;
    attr.fields.disabled = 1;
    for (char line[128], *rest; (rest = fgets(line, sizeof line, stdin));) {
        attr.fields.config = strtoull(rest, &rest, 0);
        attr.fields.config1 = strtoull(rest, &rest, 0);
        attr.fields.config2 = strtoull(rest, &rest, 0);
        attr.words[CONFIG3_WORD] = strtoull(rest, &rest, 0);

        const int fd = (int)syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0);
        printf("%d\n", fd >= 0 && (!aux_size || traces(fd, aux_size)));
        if (fd >= 0)
            close(fd);
    }
    return 0;
}
