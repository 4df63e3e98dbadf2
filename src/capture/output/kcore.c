/* Copies kallsyms, modules and the code in /proc/kcore to kcore_dir. */
#include "src/capture/output/kcore.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/os/privilege.h"
#include "src/symbols/bounded_elf.h"
#include "src/symbols/kallsyms.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <sys/param.h>
#include <unistd.h>

#define PAGE (4 * KIB)
/* kallsyms gives no sizes, so a module's last function is assumed to be no longer than this. */
#define FUNCTION_SIZE_LIMIT (64 * KIB)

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

    if (*symbol->module && kallsyms_is_kernel_code(symbol))
        *array_push(&ranges->all) = (struct range){
            symbol->address & ~(PAGE - 1), round_up(symbol->address, PAGE) + FUNCTION_SIZE_LIMIT};
    else if (streq(symbol->name, "_stext"))
        ranges->image.start = symbol->address & ~(PAGE - 1);
    else if (streq(symbol->name, "_etext"))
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

    kallsyms_each(privileges_fopen(KALLSYMS_PATH), note_symbol, ranges);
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

/* The parts of /proc/kcore's segments that hold code, with their offsets in /proc/kcore. */
static segment_list find_segments(Elf *kcore)
{
    struct code_ranges ranges = {0};
    segment_list segments = {0};
    GElf_Phdr whole;

    find_code(&ranges);
    array_each (range, &ranges.all) {
        for (int i = 0; ranges.image.start && gelf_getphdr(kcore, i, &whole); i++) {
            if (whole.p_type != PT_LOAD || range->start - whole.p_vaddr >= whole.p_memsz)
                continue;

            /* The kernel's addresses are as wide as this program's. */
            const uintptr_t inside = (uintptr_t)(range->start - whole.p_vaddr);
            const size_t size = (size_t)MIN(range->end - range->start, whole.p_memsz - inside);
            *array_push(&segments) = (ElfW(Phdr)){.p_type = PT_LOAD,
                                                  .p_flags = PF_R | PF_W | PF_X,
                                                  .p_offset = (ElfW(Off))whole.p_offset + inside,
                                                  .p_vaddr = (ElfW(Addr))range->start,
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

    int error = segments->count ? file_write_all(fd, &header, sizeof header) : EPERM;
    for (size_t i = 0; !error && i < segments->count; i++) {
        ElfW(Phdr) segment = segments->items[i];

        lseek(kcore, (off_t)segment.p_offset, SEEK_SET);
        segment.p_offset = (ElfW(Off))offset;
        lseek(fd, (off_t)(sizeof header + i * sizeof segment), SEEK_SET);
        error = file_write_all(fd, &segment, sizeof segment);
        lseek(fd, (off_t)offset, SEEK_SET);
        error = error ? error : file_copy(kcore, fd, segment.p_filesz);
        offset += segment.p_filesz;
    }
    return error;
}

static int copy_code(int kcore, int fd)
{
    Elf *elf = bounded_elf_begin(kcore);
    const Elf_Data *header = elf_getdata_rawchunk(elf, 0, sizeof(ElfW(Ehdr)), ELF_T_EHDR);

    /* The copy is written with this program's own ELF types, so the kernel's class must match. */
    if (!header || gelf_fsize(elf, ELF_T_EHDR, 1, EV_CURRENT) != sizeof(ElfW(Ehdr))) {
        elf_end(elf);
        return ENOEXEC;
    }

    segment_list segments = find_segments(elf);
    const int error = write_code(kcore, fd, *(const ElfW(Ehdr) *)header->d_buf, &segments);
    elf_end(elf);
    free(segments.items);
    return error;
}

static int copy_text(int from, int to)
{
    return file_copy(from, to, FILE_TO_THE_END);
}

static int append_modules(int kallsyms, const kernel_module_list *modules)
{
    AUTO_FREE char *lines = kernel_modules_write_symbols(modules);

    return file_write_all(kallsyms, lines, strlen(lines));
}

static int copy_kallsyms(int from, int to)
{
    kernel_module_list modules = kernel_modules_read(privileges_fopen(MODULES_PATH));
    const int error = copy_text(from, to) ?: append_modules(to, &modules);

    kernel_modules_free(&modules);
    return error;
}

static const struct part {
    const char *name;
    int (*copy)(int from, int to);
} parts[] = {{"kallsyms", copy_kallsyms}, {"modules", copy_text}, {"kcore", copy_code}};

static int save_part(struct output_file *output, const struct part *part)
{
    AUTO_FREE char *source = xasprintf("/proc/%s", part->name);
    AUTO_FREE char *name = xasprintf("kcore_dir/%s", part->name);
    const int from = open(source, O_RDONLY | O_CLOEXEC);
    const int to = from < 0 ? -1 : output_file_create_part(output, name);
    int error = to < 0 ? errno : part->copy(from, to);

    if (to >= 0 && close(to) != 0 && !error)
        error = errno;
    if (from >= 0)
        close(from);
    /* A kernel can be built without modules. */
    return error == ENOENT && streq(part->name, "modules") ? 0 : error;
}

bool kcore_save(struct output_file *output, struct problems *problems)
{
    for (const struct part *part = parts; part < parts + COUNT_OF(parts); part++) {
        const int error = save_part(output, part);

        if (error)
            return problem_fail(problems, output->directory,
                                "cannot copy /proc/%s into it: %s. The copy needs free space, root "
                                "with CAP_SYS_RAWIO, "
                                "kernel.kptr_restrict below 2, and no kernel lockdown",
                                part->name, strerror(error));
    }
    return true;
}

void kcore_mark_replaced(const struct output_file *output, const kernel_module_list *modules,
                         struct problems *problems)
{
    if (!modules->count)
        return;

    AUTO_FREE char *path = xasprintf("%s/kcore_dir/kallsyms", output->directory);
    const int fd = open(path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
    const int error = fd < 0 ? errno : append_modules(fd, modules);
    if (fd >= 0)
        close(fd);
    if (error)
        problem_warning(problems, NO_LOCATION, NULL,
                        "the module %s was replaced during the recording, and auxcap cannot note "
                        "that in %s: %s. Do not trust the calls that are shown in that module",
                        modules->items[0].name, path, strerror(error));
}
