#include "pmu/base/alloc.h"
#include "pmu/base/text.h"
#include "src/symbols/symbols.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { VERSION_IS_HIDDEN = 0x8000 };

struct opened {
    int fd;
    Elf *elf;
};

struct loading {
    struct symbol_file *file;
    ARRAY_OF(GElf_Phdr) code; /* the executable segments */
    bool has_thumb_bit;
};

/* Returns why it failed, or NULL. */
static const char *open_elf(struct opened *opened, const char *path)
{
    struct stat status;

    /* A name in someone else's recording can lead to a device, which opening alone might affect. */
    *opened = (struct opened){.fd = -1};
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return "it is not a regular file";
    opened->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (opened->fd < 0)
        return strerror(errno);
    elf_version(EV_CURRENT);
    opened->elf = elf_begin(opened->fd, ELF_C_READ, NULL);
    return elf_kind(opened->elf) == ELF_K_ELF ? NULL : "it is not an ELF file";
}

static void close_elf(const struct opened *opened)
{
    elf_end(opened->elf);
    if (opened->fd >= 0)
        close(opened->fd);
}

static void read_segments(struct loading *loading, Elf *elf)
{
    struct symbol_file *file = loading->file;
    GElf_Phdr segment;

    for (int i = 0; i <= UINT16_MAX && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X)) {
            if (!loading->code.count || segment.p_offset < file->code_start)
                file->code_start = segment.p_offset;
            file->code_end = MAX(file->code_end, segment.p_offset + segment.p_filesz);
            *array_push(&loading->code) = segment;
        } else if (segment.p_type == PT_INTERP && !file->interpreter) {
            const Elf_Data *text =
                elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_BYTE);

            if (text && text->d_size)
                file->interpreter = xstrndup(text->d_buf, text->d_size);
        }
    }
}

static void add_function(const struct loading *loading, const GElf_Sym *entry, const char *name,
                         bool outdated)
{
    const unsigned type = GELF_ST_TYPE(entry->st_info);
    const uint64_t address = entry->st_value & ~(uint64_t)loading->has_thumb_bit;

    if ((type != STT_FUNC && type != STT_GNU_IFUNC) || entry->st_shndx == SHN_UNDEF || !name)
        return;
    array_each (segment, &loading->code) {
        const size_t length = strcspn(name, "@");

        if (address - segment->p_vaddr >= segment->p_filesz)
            continue;
        *array_push(&loading->file->functions) = (struct symbol){
            .name = xstrndup(name, length),
            .address = address,
            .offset = address - segment->p_vaddr + segment->p_offset,
            .size = entry->st_size,
            .global = GELF_ST_BIND(entry->st_info) != STB_LOCAL,
            .indirect = type == STT_GNU_IFUNC,
            .outdated = outdated || (name[length] && name[length + 1] != '@'),
        };
        return;
    }
}

/* The content of the first section of that type, or NULL. `link` gets its table of strings. */
static Elf_Data *find_section(Elf *elf, GElf_Word type, size_t *link)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) && header.sh_type == type) {
            *link = header.sh_link;
            return elf_getdata(section, NULL);
        }
    }
    return NULL;
}

/* False if the file has no such table. */
static bool read_table(const struct loading *loading, Elf *elf, GElf_Word type)
{
    size_t strings = 0, unused;
    Elf_Data *table = find_section(elf, type, &strings);
    Elf_Data *versions = type == SHT_DYNSYM ? find_section(elf, SHT_GNU_versym, &unused) : NULL;
    GElf_Sym entry;

    for (int i = 0; table && gelf_getsym(table, i, &entry); i++) {
        GElf_Versym version = 0;

        gelf_getversym(versions, i, &version);
        add_function(loading, &entry, elf_strptr(elf, strings, entry.st_name),
                     version & VERSION_IS_HIDDEN);
    }
    return table != NULL;
}

static bool read_debug_file(const struct loading *loading)
{
    AUTO_FREE char *stem = build_id_path("/usr/lib/debug", &loading->file->id);
    AUTO_FREE char *path = xasprintf("%s.debug", stem);
    struct opened debug;

    const bool found = !open_elf(&debug, path) && read_table(loading, debug.elf, SHT_SYMTAB);
    close_elf(&debug);
    return found;
}

static void read_libraries(struct symbol_file *file, Elf *elf)
{
    size_t strings = 0;
    Elf_Data *table = find_section(elf, SHT_DYNAMIC, &strings);
    GElf_Dyn entry;

    for (int i = 0; table && gelf_getdyn(table, i, &entry); i++) {
        const bool is_path = entry.d_tag == DT_RUNPATH || entry.d_tag == DT_RPATH;
        const char *text = elf_strptr(elf, strings, entry.d_un.d_val);

        if (text && entry.d_tag == DT_NEEDED)
            *array_push(&file->needed) = xstrdup(text);
        else if (text && is_path)
            text_join(&file->run_path, ":", "%s", text);
    }
}

const char *symbol_file_load(struct symbol_file *file, const char *path)
{
    struct loading loading = {.file = file};
    struct opened opened;
    GElf_Ehdr header;
    const char *fault = open_elf(&opened, path);

    *file = (struct symbol_file){0};
    if (!fault) {
        loading.has_thumb_bit = gelf_getehdr(opened.elf, &header) && header.e_machine == EM_ARM;
        file->id = build_id_of_file(opened.fd);
        read_segments(&loading, opened.elf);
        read_table(&loading, opened.elf, SHT_DYNSYM);
        file->stripped =
            !read_table(&loading, opened.elf, SHT_SYMTAB) && !read_debug_file(&loading);
        read_libraries(file, opened.elf);
        symbols_settle(&file->functions, file->code_end);
    }
    close_elf(&opened);
    free(loading.code.items);
    return fault;
}
