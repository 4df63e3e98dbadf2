/* Finds the NT_GNU_BUILD_ID note, and formats build IDs. */
#include "src/symbols/build_id.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/symbols/bounded_elf.h"

#include <ctype.h>
#include <endian.h>
#include <sys/param.h>
#include <unistd.h>
#include <zlib.h>

/* Both limits are far above what linkers make, and bound the time that a file can cost. */
enum { NOTES_LIMIT = 4096, SEGMENT_LIMIT = 64 };

/* libelf cannot parse the notes in sysfs, which have no ELF header, so this parser serves all. */
static struct build_id find_in_notes(struct cursor notes)
{
    struct build_id id = {0};

    while (notes.left && !id.size) {
        const uint32_t name_size = cursor_take_u32(&notes);
        const uint32_t size = cursor_take_u32(&notes);
        const uint32_t type = cursor_take_u32(&notes);
        const struct cursor name = cursor_take(&notes, round_up(name_size, 4));
        const struct cursor value = cursor_take(&notes, round_up(size, 4));

        if (!notes.overrun && type == NT_GNU_BUILD_ID && name_size == sizeof ELF_NOTE_GNU &&
            memcmp(name.bytes, ELF_NOTE_GNU, name_size) == 0) {
            id.size = (uint8_t)MIN(size, BUILD_ID_LIMIT);
            memcpy(id.bytes, value.bytes, id.size);
        }
    }
    return id;
}

static struct build_id find_in_segments(Elf *elf)
{
    const char *ident = elf_getident(elf, NULL);
    const bool swapped = ident && (ident[EI_DATA] == ELFDATA2MSB) != (BYTE_ORDER == BIG_ENDIAN);
    struct build_id id = {0};
    GElf_Phdr segment;

    for (int i = 0; i < SEGMENT_LIMIT && !id.size && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_NOTE)
            continue;

        const Elf_Data *notes = elf_getdata_rawchunk(
            elf, (int64_t)segment.p_offset, (size_t)MIN(segment.p_filesz, NOTES_LIMIT), ELF_T_BYTE);
        if (notes)
            id = find_in_notes((struct cursor){notes->d_buf, notes->d_size, swapped, false});
    }
    return id;
}

struct build_id build_id_of_file(int fd)
{
    Elf *elf = bounded_elf_begin(fd);
    const struct build_id id = find_in_segments(elf);

    elf_end(elf);
    return id;
}

struct build_id build_id_of_image(const void *image, size_t size)
{
    /* libelf may write to an image, so it gets a copy. */
    AUTO_FREE char *copy = memcpy(xcalloc(size, 1), image, size);

    elf_version(EV_CURRENT);

    Elf *elf = elf_memory(copy, size);
    const struct build_id id = find_in_segments(elf);
    elf_end(elf);
    return id;
}

static struct build_id find_in_sysfs(const char *path)
{
    size_t size = 0;
    AUTO_FREE char *notes = file_read(path, MIB, &size);

    return find_in_notes(
        (struct cursor){.bytes = (const uint8_t *)notes, .left = notes ? size : 0});
}

struct build_id build_id_of_running_kernel(void)
{
    return find_in_sysfs("/sys/kernel/notes");
}

struct build_id build_id_of_loaded_module(const char *name)
{
    AUTO_FREE char *path = xasprintf("/sys/module/%s/notes/.note.gnu.build-id", name);

    return find_in_sysfs(path);
}

uint32_t build_id_fingerprint(int fd)
{
    uint8_t page[4096];
    const uint64_t size = (uint64_t)lseek(fd, 0, SEEK_END);
    const uint64_t offsets[] = {0, size - MIN(size, sizeof page)};
    uLong checksum = (uint32_t)size;

    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        const ssize_t got = pread(fd, page, sizeof page, (off_t)offsets[i]);

        checksum = crc32_z(checksum, page, (size_t)MAX(got, 0));
    }
    return (uint32_t)(checksum % (FINGERPRINT_OF_LOST_FILE - 1) + 1);
}

struct build_id build_id_from_text(const char *text)
{
    struct build_id id = {0};

    for (; id.size < BUILD_ID_LIMIT && isxdigit((uint8_t)text[0]) && isxdigit((uint8_t)text[1]);
         text += 2)
        id.bytes[id.size++] = (uint8_t)strtoul((char[]){text[0], text[1], '\0'}, NULL, 16);
    return id;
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
