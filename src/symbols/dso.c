/* Opens a dso, and finds its code bytes. */
#include "src/symbols/dso_parts.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/symbols/kallsyms.h"

#include <sys/param.h>

/* Far above what linkers and kcore have. Each symbol costs a search of the segments. */
enum { SEGMENT_LIMIT = 64, KCORE_SEGMENT_LIMIT = 4096 };

static int compare_segments(const void *left, const void *right)
{
    return compare_u64(((const struct dso_segment *)left)->offset,
                       ((const struct dso_segment *)right)->offset);
}

static void add_segment(struct dso *dso, const GElf_Phdr *header)
{
    if (header->p_offset >= dso->file.size || !header->p_filesz ||
        dso->segments.count == (dso->is_kernel ? KCORE_SEGMENT_LIMIT : SEGMENT_LIMIT))
        return;
    *array_push(&dso->segments) =
        (struct dso_segment){.offset = dso->is_kernel ? header->p_vaddr : header->p_offset,
                             .size = MIN(header->p_filesz, dso->file.size - header->p_offset),
                             .address = header->p_vaddr,
                             .bytes = dso->file.bytes + header->p_offset};
}

static void read_headers(struct dso *dso)
{
    GElf_Ehdr header = {0};
    GElf_Phdr segment;

    gelf_getehdr(dso->file.elf, &header);
    dso->machine = header.e_machine;
    dso->is_64_bit = header.e_ident[EI_CLASS] == ELFCLASS64;
    if (elf_file_segment(&dso->file, PT_LOAD, &segment))
        dso->first_segment_address = segment.p_vaddr;
    for (int i = 0; i <= UINT16_MAX && gelf_getphdr(dso->file.elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
            add_segment(dso, &segment);
    }
    if (!dso->segments.count)
        return;
    array_sort(&dso->segments, compare_segments);
    dso->code_segment_address = dso->segments.items[0].address;
    dso->code_start = dso->segments.items[0].offset;
    array_each (code, &dso->segments)
        dso->code_end = MAX(dso->code_end, code->offset + code->size);
    if (header.e_entry)
        dso_offset_of_address(dso, dso_without_thumb_bit(dso, header.e_entry), &dso->entry);
}

static struct dso *create(const char *path, const struct elf_file *file)
{
    struct dso *dso = xcalloc(1, sizeof *dso);

    dso->path = xstrdup(path);
    dso->file = *file;
    dso->line_table = line_table_create();
    return dso;
}

static struct dso *read_elf(struct dso *dso, const char *debug_path, const char *symfs)
{
    read_headers(dso);
    dso->id = dso->file.id;
    dso_find_debug_file(dso, debug_path, symfs);
    dso_read_elf_symbols(dso);
    dso_read_eh_frame(dso);
    dso_finish_symbols(dso);
    return dso;
}

struct dso *dso_open(const char *path, const char *debug_path, const char *symfs,
                     const char **error)
{
    struct elf_file file;

    *error = elf_file_open(&file, path);
    return *error ? NULL : read_elf(create(path, &file), debug_path ?: path, symfs);
}

struct dso *dso_open_image(const char *name, const void *image, size_t size)
{
    struct elf_file file;

    return elf_file_open_image(&file, image, size) ? read_elf(create(name, &file), name, NULL)
                                                   : NULL;
}

struct dso *dso_open_kernel(FILE *kallsyms, const char *kcore_path)
{
    struct dso *dso = create(kcore_path ?: KERNEL_BINARY, &(struct elf_file){0});

    dso->is_kernel = true;
    if (kcore_path && !elf_file_open(&dso->file, kcore_path))
        read_headers(dso);
    dso_read_kallsyms(dso, kallsyms);
    dso_finish_symbols(dso);
    return dso;
}

void dso_close(struct dso *dso)
{
    if (!dso)
        return;
    line_table_free(dso->line_table);
    elf_file_close(&dso->file);
    elf_file_close(&dso->debug_file);
    string_list_free(&dso->copied_names);
    kernel_modules_free(&dso->modules);
    free(dso->segments.items);
    free(dso->symbols.items);
    free(dso->frames.items);
    free(dso->exception_tables.items);
    free(dso->debug_path);
    free(dso->path);
    free(dso);
}

static const struct dso_segment *segment_at(const struct dso *dso, uint64_t offset)
{
    array_each (segment, &dso->segments) {
        if (offset - segment->offset < segment->size)
            return segment;
    }
    return NULL;
}

const uint8_t *dso_code(const struct dso *dso, uint64_t offset, size_t *size)
{
    const struct dso_segment *segment = segment_at(dso, offset);

    *size = segment ? (size_t)(segment->size - (offset - segment->offset)) : 0;
    return segment ? segment->bytes + (offset - segment->offset) : NULL;
}

uint64_t dso_elf_address(const struct dso *dso, uint64_t offset)
{
    const struct dso_segment *segment = segment_at(dso, offset);

    return segment ? offset - segment->offset + segment->address : offset;
}

bool dso_offset_of_address(const struct dso *dso, uint64_t address, uint64_t *offset)
{
    array_each (segment, &dso->segments) {
        if (address - segment->address < segment->size) {
            *offset = address - segment->address + segment->offset;
            return true;
        }
    }
    return false;
}

/* Some libraries have an entry point and an interpreter too, but only a program has DT_DEBUG. */
bool dso_is_program(const struct dso *dso)
{
    GElf_Ehdr file_header;
    GElf_Shdr header;
    GElf_Dyn entry;
    Elf_Data *table = elf_getdata(elf_file_section_of_type(&dso->file, SHT_DYNAMIC, &header), NULL);

    for (int i = 0; table && gelf_getdyn(table, i, &entry); i++) {
        if (entry.d_tag == DT_DEBUG)
            return true;
    }
    return gelf_getehdr(dso->file.elf, &file_header) && file_header.e_type == ET_EXEC;
}

bool dso_has_changed(const struct dso *dso)
{
    return elf_file_has_changed(&dso->file, dso->path);
}

static void read_dynamic_section(const struct elf_file *file, struct dso_dependencies *dependencies)
{
    GElf_Shdr header;
    Elf_Data *table = elf_getdata(elf_file_section_of_type(file, SHT_DYNAMIC, &header), NULL);
    GElf_Dyn entry;

    for (int i = 0; table && gelf_getdyn(table, i, &entry); i++) {
        const bool is_path = entry.d_tag == DT_RUNPATH || entry.d_tag == DT_RPATH;
        const char *text = elf_strptr(file->elf, header.sh_link, (size_t)entry.d_un.d_val);

        if (text && entry.d_tag == DT_NEEDED)
            *array_push(&dependencies->needed) = xstrdup(text);
        else if (text && is_path)
            text_join(&dependencies->run_path, ":", "%s", text);
    }
}

struct dso_dependencies dso_dependencies_read(const char *path)
{
    struct dso_dependencies dependencies = {0};
    struct elf_file file;
    GElf_Phdr segment;

    if (elf_file_open(&file, path))
        return dependencies;
    if (elf_file_segment(&file, PT_INTERP, &segment)) {
        const uint8_t *text = elf_file_range(&file, segment.p_offset, segment.p_filesz);

        if (text && segment.p_filesz)
            dependencies.interpreter = xstrndup((const char *)text, (size_t)segment.p_filesz);
    }
    read_dynamic_section(&file, &dependencies);
    elf_file_close(&file);
    return dependencies;
}

void dso_dependencies_free(struct dso_dependencies *dependencies)
{
    string_list_free(&dependencies->needed);
    free(dependencies->run_path);
    free(dependencies->interpreter);
}
