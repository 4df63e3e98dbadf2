#include "src/symbols/build_id.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <elf.h>
#include <sys/param.h>
#include <unistd.h>

/* Both are far above what linkers make. They bound the time that a file can cost. */
enum { NOTES_LIMIT = 4096, SEGMENT_LIMIT = 64 };

struct build_id build_id_in_notes(struct cursor notes)
{
    struct build_id id = {0};

    while (notes.left && !id.size) {
        const uint32_t name_size = take_u32(&notes);
        const uint32_t size = take_u32(&notes);
        const uint32_t type = take_u32(&notes);
        const struct cursor name = take_bytes(&notes, round_up(name_size, 4));
        const struct cursor value = take_bytes(&notes, round_up(size, 4));

        if (!notes.overrun && type == NT_GNU_BUILD_ID && name_size == sizeof ELF_NOTE_GNU &&
            memcmp(name.bytes, ELF_NOTE_GNU, name_size) == 0) {
            id.size = (uint8_t)MIN(size, BUILD_ID_LIMIT);
            memcpy(id.bytes, value.bytes, id.size);
        }
    }
    return id;
}

struct elf_file {
    int fd;
    bool is_wide;
    bool swapped;
};

/* As much of it as is there. */
static struct cursor read_part(const struct elf_file *file, uint64_t offset, uint8_t *room,
                               size_t size)
{
    const ssize_t got = pread(file->fd, room, size, (off_t)offset);

    return (struct cursor){.bytes = room, .left = (size_t)MAX(got, 0), .swapped = file->swapped};
}

static uint64_t take_word(const struct elf_file *file, struct cursor *cursor)
{
    return file->is_wide ? take_u64(cursor) : take_u32(cursor);
}

static struct build_id find_in_segment(const struct elf_file *file, struct cursor header)
{
    uint8_t notes[NOTES_LIMIT];

    if (take_u32(&header) != PT_NOTE)
        return (struct build_id){0};
    if (file->is_wide)
        take_u32(&header); /* flags */

    const uint64_t offset = take_word(file, &header);
    take_word(file, &header); /* its two addresses */
    take_word(file, &header);

    const uint64_t size = take_word(file, &header);
    return build_id_in_notes(read_part(file, offset, notes, MIN(size, sizeof notes)));
}

struct build_id build_id_of_file(int fd)
{
    uint8_t bytes[SEGMENT_LIMIT * sizeof(Elf64_Phdr)];
    struct elf_file file = {.fd = fd};
    struct cursor header = read_part(&file, 0, bytes, sizeof(Elf64_Ehdr));
    struct build_id id = {0};

    if (header.left < EI_NIDENT || memcmp(bytes, ELFMAG, SELFMAG) != 0)
        return id;
    file.is_wide = bytes[EI_CLASS] == ELFCLASS64;
    file.swapped = header.swapped = (bytes[EI_DATA] == ELFDATA2MSB) != (BYTE_ORDER == BIG_ENDIAN);
    take_bytes(&header, offsetof(Elf64_Ehdr, e_entry));
    take_word(&file, &header);

    const uint64_t table_offset = take_word(&file, &header);
    take_word(&file, &header);                                /* that of the sections */
    take_bytes(&header, sizeof(uint32_t) + sizeof(uint16_t)); /* flags, and the header's size */

    const uint16_t entry_size = take_u16(&header);
    const uint16_t count = take_u16(&header);
    struct cursor table = read_part(&file, table_offset, bytes, sizeof bytes);
    for (unsigned i = 0; i < MIN(count, SEGMENT_LIMIT) && !id.size; i++)
        id = find_in_segment(&file, take_bytes(&table, entry_size));
    return id;
}

struct build_id build_id_of_running_kernel(void)
{
    size_t size = 0;
    AUTO_FREE char *notes = read_file("/sys/kernel/notes", MIB, &size);

    return build_id_in_notes(
        (struct cursor){.bytes = (const uint8_t *)notes, .left = notes ? size : 0});
}

char *build_id_text(const struct build_id *id)
{
    char *text = xstrdup("");

    for (size_t i = 0; i < id->size; i++)
        text_append(&text, "%02x", id->bytes[i]);
    return text;
}

char *build_id_path(const char *folder, const struct build_id *id)
{
    AUTO_FREE char *text = build_id_text(id);

    return xasprintf("%s/.build-id/%.2s/%s", folder, text, text + strnlen(text, 2));
}

/* The files there are read and written as the user, so the variable can be trusted. */
char *build_cache_folder(void)
{
    const char *home = getenv("HOME");

    return home && *home == '/' ? xasprintf("%s/.debug", home) : NULL;
}

char *build_cache_path(const struct build_id *id, const char *leaf)
{
    AUTO_FREE char *folder = build_cache_folder();
    AUTO_FREE char *entry = folder ? build_id_path(folder, id) : NULL;

    return entry ? xasprintf("%s/%s", entry, leaf) : NULL;
}
