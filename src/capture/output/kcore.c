#include "src/capture/output/kcore.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/os/privilege.h"
#include "src/symbols/kallsyms.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define PAGE (4 * KIB)
/* A symbol has no size. The last one in a module is taken to be no longer than this. */
#define FUNCTION_REACH (64 * KIB)

struct range {
    uint64_t start, end;
};

struct code_ranges {
    struct range image;
    ARRAY_OF(struct range) all;
};

typedef ARRAY_OF(ElfW(Phdr)) segment_list;

static bool note_symbol(void *context, const struct kernel_symbol *symbol)
{
    struct code_ranges *ranges = context;

    if (symbol->in_module && is_kernel_code(symbol))
        *array_push(&ranges->all) = (struct range){
            symbol->address & ~(PAGE - 1), round_up(symbol->address, PAGE) + FUNCTION_REACH};
    else if (same_text(symbol->name, "_stext"))
        ranges->image.start = symbol->address & ~(PAGE - 1);
    else if (same_text(symbol->name, "_etext"))
        ranges->image.end = round_up(symbol->address + 1, PAGE);
    return true;
}

static int compare_starts(const void *left, const void *right)
{
    return compare_u64(((const struct range *)left)->start, ((const struct range *)right)->start);
}

static void find_code(struct code_ranges *ranges)
{
    size_t kept = 0;

    kallsyms_each(privileged_fopen(KALLSYMS_PATH), note_symbol, ranges);
    *array_push(&ranges->all) = ranges->image;
    array_sort(&ranges->all, compare_starts);
    array_each (range, &ranges->all) {
        struct range *last = kept ? &ranges->all.items[kept - 1] : NULL;

        if (last && range->start <= last->end)
            last->end = MAX(last->end, range->end);
        else
            ranges->all.items[kept++] = *range;
    }
    ranges->all.count = kept;
}

/* The parts of /proc/kcore's segments that hold code, with their offsets there. */
static segment_list find_segments(int kcore, const ElfW(Ehdr) * header)
{
    struct code_ranges ranges = {0};
    segment_list segments = {0};
    ElfW(Phdr) whole;

    find_code(&ranges);
    array_each (range, &ranges.all) {
        for (unsigned i = 0; ranges.image.start && i < header->e_phnum; i++) {
            if (pread(kcore, &whole, sizeof whole, (off_t)(header->e_phoff + i * sizeof whole)) !=
                    sizeof whole ||
                whole.p_type != PT_LOAD || range->start - whole.p_vaddr >= whole.p_memsz)
                continue;

            const uint64_t inside = range->start - whole.p_vaddr;
            const uint64_t size = MIN(range->end - range->start, whole.p_memsz - inside);
            *array_push(&segments) = (ElfW(Phdr)){.p_type = PT_LOAD,
                                                  .p_flags = PF_R | PF_W | PF_X,
                                                  .p_offset = whole.p_offset + inside,
                                                  .p_vaddr = range->start,
                                                  .p_filesz = size,
                                                  .p_memsz = size,
                                                  .p_align = PAGE};
            break;
        }
    }
    free(ranges.all.items);
    return segments;
}

static int write_code(int kcore, int fd, ElfW(Ehdr) header, const segment_list *segments)
{
    uint64_t offset = round_up(sizeof header + segments->count * sizeof *segments->items, PAGE);

    header.e_phoff = sizeof header;
    header.e_phnum = (uint16_t)segments->count;

    int error = segments->count ? write_all(fd, &header, sizeof header) : EPERM;
    for (size_t i = 0; !error && i < segments->count; i++) {
        ElfW(Phdr) segment = segments->items[i];

        lseek(kcore, (off_t)segment.p_offset, SEEK_SET);
        segment.p_offset = offset;
        lseek(fd, (off_t)(sizeof header + i * sizeof segment), SEEK_SET);
        error = write_all(fd, &segment, sizeof segment);
        lseek(fd, (off_t)offset, SEEK_SET);
        error = error ? error : copy_bytes(kcore, fd, segment.p_filesz);
        offset += segment.p_filesz;
    }
    return error;
}

static int copy_code(int kcore, int fd)
{
    ElfW(Ehdr) header;

    if (read(kcore, &header, sizeof header) != sizeof header || header.e_ehsize != sizeof header)
        return ENOEXEC;

    segment_list segments = find_segments(kcore, &header);
    const int error = write_code(kcore, fd, header, &segments);
    free(segments.items);
    return error;
}

static int copy_text(int from, int to)
{
    return copy_bytes(from, to, TO_THE_END);
}

static const struct part {
    const char *name;
    int (*copy)(int from, int to);
} parts[] = {{"kallsyms", copy_text}, {"modules", copy_text}, {"kcore", copy_code}};

static int save_part(const char *folder, const struct part *part)
{
    AUTO_FREE char *source = xasprintf("/proc/%s", part->name);
    AUTO_FREE char *path = xasprintf("%s/%s", folder, part->name);
    const int from = open(source, O_RDONLY | O_CLOEXEC);
    const int to =
        from < 0 ? -1 : open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    int error = to < 0 ? errno : part->copy(from, to);

    if (to >= 0 && close(to) != 0 && !error)
        error = errno;
    if (from >= 0)
        close(from);
    /* A kernel can be built without modules. */
    return error == ENOENT && same_text(part->name, "modules") ? 0 : error;
}

bool kcore_save(const char *directory, struct problems *problems)
{
    AUTO_FREE char *folder = xasprintf("%s/kcore_dir", directory);

    mkdir(folder, S_IRWXU);
    for (const struct part *part = parts; part < parts + COUNT_OF(parts); part++) {
        const int error = save_part(folder, part);

        if (error)
            return fail(
                problems, directory,
                "cannot copy /proc/%s into it: %s. That needs room, root with CAP_SYS_RAWIO, "
                "kernel.kptr_restrict below 2, and no kernel lockdown",
                part->name, strerror(error));
    }
    return true;
}

void kcore_remove(const char *directory)
{
    AUTO_FREE char *folder = xasprintf("%s/kcore_dir", directory);

    for (const struct part *part = parts; part < parts + COUNT_OF(parts); part++) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, part->name);

        unlink(path);
    }
    rmdir(folder);
}
