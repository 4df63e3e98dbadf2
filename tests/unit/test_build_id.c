/* Build IDs from ELF files whose headers cannot be trusted. */
#include "src/symbols/bounded_elf.h"
#include "src/symbols/build_id.h"
#include "tests/unit/unit.h"

#include <endian.h>
#include <sys/mman.h>
#include <unistd.h>

#define SPARSE_SIZE (INT64_C(1) << 32)

struct image {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    Elf64_Nhdr note;
    char name[4], id[8];
    Elf64_Shdr first_section;
};

/* The note segment claims nearly all of a sparse file. */
static const struct image sound = {
    .header = {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64,
                           BYTE_ORDER == BIG_ENDIAN ? ELFDATA2MSB : ELFDATA2LSB, EV_CURRENT},
               .e_phoff = offsetof(struct image, segment),
               .e_phentsize = sizeof(Elf64_Phdr),
               .e_phnum = 1},
    .segment = {.p_type = PT_NOTE,
                .p_offset = offsetof(struct image, note),
                .p_filesz = SPARSE_SIZE - 4096},
    .note = {4, 8, NT_GNU_BUILD_ID},
    .name = "GNU",
    .id = {1, 2, 3, 4, 5, 6, 7, 8},
};

static int sparse_file(const struct image *image)
{
    const int fd = memfd_create("elf", MFD_CLOEXEC);

    assert_int_equal(write(fd, image, sizeof *image), sizeof *image);
    assert_int_equal(ftruncate(fd, SPARSE_SIZE), 0);
    return fd;
}

TEST(the_id_is_found_at_the_start_of_a_huge_note_segment)
{
    const int fd = sparse_file(&sound);
    const struct build_id id = build_id_of_file(fd);

    assert_int_equal(id.size, 8);
    assert_memory_equal(id.bytes, sound.id, 8);
    close(fd);
}

TEST(extended_numbering_is_refused)
{
    struct image images[] = {sound, sound};

    images[0].header.e_shoff = offsetof(struct image, first_section);
    images[0].first_section.sh_size = 100000;
    images[1].header.e_phnum = PN_XNUM;
    for (size_t i = 0; i < 2; i++) {
        const int fd = sparse_file(&images[i]);

        assert_null(bounded_elf_begin(fd));
        assert_int_equal(build_id_of_file(fd).size, 0);
        close(fd);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_id_is_found_at_the_start_of_a_huge_note_segment),
        cmocka_unit_test(extended_numbering_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
