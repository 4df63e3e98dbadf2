/* Maps an ELF file without trusting its path, and survives the file's truncation. */
#include "src/symbols/elf_file.h"

#include "pmu/base/text.h"
#include "src/symbols/bounded_elf.h"
#include "src/symbols/build_id.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

/*
 * A mapping that the SIGBUS handler repairs. The handler takes no lock, so nodes are never freed.
 */
struct guarded_range {
    _Atomic(uint8_t *) start; /* NULL if the node is free */
    atomic_size_t size;
    struct guarded_range *next;
};

static _Atomic(struct guarded_range *) guarded_ranges;
static pthread_mutex_t guard_lock = PTHREAD_MUTEX_INITIALIZER;
static struct sigaction previous_action;
static size_t page_size;

static void *map_zeros(void *address, size_t size)
{
    return mmap(address, size, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0), -1, 0);
}

/* The faulting instruction runs again: on a page of zeros, or under the previous handler. */
static void on_bus_error(int signal, siginfo_t *info, void *context)
{
    (void)context;
    for (const struct guarded_range *range = guarded_ranges; range; range = range->next) {
        uint8_t *start = range->start;
        const size_t offset = (uintptr_t)info->si_addr - (uintptr_t)start;

        if (start && offset < range->size &&
            map_zeros(start + offset / page_size * page_size, page_size) != MAP_FAILED)
            return;
    }
    sigaction(signal, &previous_action, NULL);
    if (info->si_code <= 0) /* kill() sent the signal, so it does not come again by itself */
        raise(signal);
}

static void initialize(void)
{
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    elf_version(EV_CURRENT);
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
              &previous_action);
}

static void guard(struct elf_file *file)
{
    pthread_mutex_lock(&guard_lock);

    struct guarded_range *range = guarded_ranges;
    while (range && range->start)
        range = range->next;
    if (!range) {
        range = xcalloc(1, sizeof *range);
        range->next = guarded_ranges;
        guarded_ranges = range;
    }
    range->size = file->size;
    range->start = file->bytes;
    file->guard = range;
    pthread_mutex_unlock(&guard_lock);
}

/* The pages are writable because libelf edits the headers of the sections that it decompresses. */
static bool reserve(struct elf_file *file, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, initialize);

    void *bytes = map_zeros(NULL, size + page_size);
    if (bytes == MAP_FAILED)
        return false;
    file->bytes = bytes;
    file->size = size;
    return true;
}

static bool parse(struct elf_file *file)
{
    GElf_Ehdr header;

    file->elf = elf_memory((char *)file->bytes, file->size);
    return gelf_getehdr(file->elf, &header) != NULL;
}

/* To open a device, or to read /proc/kmsg or a PCI resource in sysfs, has effects. */
static const char *why_not_ordinary(const char *path)
{
    struct stat status;
    struct statfs system;

    if (stat(path, &status) != 0 || statfs(path, &system) != 0)
        return strerror(errno);
    if (!S_ISREG(status.st_mode) || system.f_type == PROC_SUPER_MAGIC ||
        system.f_type == SYSFS_MAGIC)
        return "it is not a regular file";
    return status.st_size < EI_NIDENT ? "it is not an ELF file" : NULL;
}

static const char *map_file(struct elf_file *file, int fd)
{
    Elf *checked = bounded_elf_begin(fd);

    if (!checked)
        return "it is not an ELF file";
    elf_end(checked);
    file->id = build_id_of_file(fd);
    file->fingerprint = build_id_fingerprint(fd);
    if (fstat(fd, &file->status) != 0 || !reserve(file, (size_t)file->status.st_size) ||
        mmap(file->bytes, file->size, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_NORESERVE | MAP_FIXED, fd, 0) == MAP_FAILED)
        return strerror(errno);
    guard(file);
    return parse(file) ? NULL : "it is not an ELF file";
}

const char *elf_file_open(struct elf_file *file, const char *path)
{
    const char *error = why_not_ordinary(path);

    *file = (struct elf_file){0};
    if (error)
        return error;

    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return strerror(errno);
    error = map_file(file, fd);
    close(fd);
    if (error)
        elf_file_close(file);
    return error;
}

bool elf_file_open_image(struct elf_file *file, const void *image, size_t size)
{
    *file = (struct elf_file){0};
    if (!reserve(file, size))
        return false;
    memcpy(file->bytes, image, size);
    file->id = build_id_of_image(image, size);
    if (!parse(file))
        elf_file_close(file);
    return file->elf != NULL;
}

void elf_file_close(struct elf_file *file)
{
    elf_end(file->elf);
    if (file->guard)
        file->guard->start = NULL;
    if (file->bytes)
        munmap(file->bytes, file->size + page_size);
    *file = (struct elf_file){0};
}

bool elf_file_has_changed(const struct elf_file *file, const char *path)
{
    const struct stat *then = &file->status;
    struct stat now;

    return file->guard && stat(path, &now) == 0 && now.st_dev == then->st_dev &&
           now.st_ino == then->st_ino &&
           (now.st_size != then->st_size || now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
            now.st_mtim.tv_nsec != then->st_mtim.tv_nsec);
}

const uint8_t *elf_file_range(const struct elf_file *file, uint64_t offset, uint64_t size)
{
    return offset <= file->size && size <= file->size - offset ? file->bytes + offset : NULL;
}

bool elf_file_is_swapped(const struct elf_file *file)
{
    return (file->bytes[EI_DATA] == ELFDATA2MSB) != (BYTE_ORDER == BIG_ENDIAN);
}

bool elf_file_segment(const struct elf_file *file, GElf_Word type, GElf_Phdr *header)
{
    for (int i = 0; i <= UINT16_MAX && gelf_getphdr(file->elf, i, header); i++) {
        if (header->p_type == type)
            return true;
    }
    return false;
}

Elf_Scn *elf_file_section_of_type(const struct elf_file *file, GElf_Word type, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return section;
    }
    return NULL;
}

Elf_Scn *elf_file_section_named(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    size_t names = 0;

    elf_getshdrstrndx(file->elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
            streq(elf_strptr(file->elf, names, header->sh_name) ?: "", name))
            return section;
    }
    return NULL;
}
