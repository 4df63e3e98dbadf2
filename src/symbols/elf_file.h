/* An ELF file that is mapped into memory, and libelf's view of it. */
#pragma once

#include "src/util/build_id.h"

#include <gelf.h>
#include <sys/stat.h>

/* A zeroed one is closed. */
struct elf_file {
    Elf *elf;
    uint8_t *bytes; /* zeros follow, so that a string cannot run past the mapping */
    size_t size;
    struct build_id id;
    uint32_t fingerprint; /* 0 for an image */
    struct stat status;   /* when the file was opened */
    struct guarded_range *guard;
};

/*
 * The path may come from an untrusted recording: only an ordinary file is opened. Returns why the
 * file cannot be read, or NULL. If the file is truncated later, the lost part reads as zeros.
 */
const char *elf_file_open(struct elf_file *file, const char *path);

/* Copies the image. False if it is not ELF. */
bool elf_file_open_image(struct elf_file *file, const void *image, size_t size);
void elf_file_close(struct elf_file *file);

/* Whether the file at `path` is this file, and has been written to since it was opened. */
bool elf_file_has_changed(const struct elf_file *file, const char *path);

/* Whether the file's byte order is not this machine's. */
bool elf_file_is_swapped(const struct elf_file *file);

/* NULL unless the whole range is in the file. */
const uint8_t *elf_file_range(const struct elf_file *file, uint64_t offset, uint64_t size);

/* These find the first such segment or section, and fill in its header. */
bool elf_file_segment(const struct elf_file *file, GElf_Word type, GElf_Phdr *header);
Elf_Scn *elf_file_section_of_type(const struct elf_file *file, GElf_Word type, GElf_Shdr *header);
Elf_Scn *elf_file_section_named(const struct elf_file *file, const char *name, GElf_Shdr *header);
