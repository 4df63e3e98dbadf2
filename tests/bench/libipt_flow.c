/*
 * Usage: libipt_flow insn|block TRACE [FILE OFFSET SIZE ADDRESS]...
 * Follows bare Intel PT with libipt's instruction decoder or block decoder, and prints its counts.
 */
#include <fcntl.h>
#include <intel-pt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

struct counts {
    unsigned long long instructions, calls, errors;
};

static void follow_instructions(const struct pt_config *config, struct pt_image *image,
                                struct counts *counts)
{
    struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(config);
    struct pt_event event;

    pt_insn_set_image(decoder, image);
    for (int status; (status = pt_insn_sync_forward(decoder)) >= 0;) {
        while (status >= 0) {
            struct pt_insn insn = {0};

            status = status & pts_event_pending ? pt_insn_event(decoder, &event, sizeof event)
                                                : pt_insn_next(decoder, &insn, sizeof insn);
            counts->instructions += insn.iclass != ptic_error;
            counts->calls += insn.iclass == ptic_call;
        }
        counts->errors += status != -pte_eos;
    }
    pt_insn_free_decoder(decoder);
}

static void follow_blocks(const struct pt_config *config, struct pt_image *image,
                          struct counts *counts)
{
    struct pt_block_decoder *decoder = pt_blk_alloc_decoder(config);
    struct pt_event event;

    pt_blk_set_image(decoder, image);
    for (int status; (status = pt_blk_sync_forward(decoder)) >= 0;) {
        while (status >= 0) {
            struct pt_block block = {0};

            status = status & pts_event_pending ? pt_blk_event(decoder, &event, sizeof event)
                                                : pt_blk_next(decoder, &block, sizeof block);
            counts->instructions += block.ninsn;
        }
        counts->errors += status != -pte_eos;
    }
    pt_blk_free_decoder(decoder);
}

/* The block decoder keeps its cache only for sections that are in a section cache. */
static struct pt_image *load_image(struct pt_image_section_cache *cache, char **words)
{
    struct pt_image *image = pt_image_alloc(NULL);

    for (; words[0] && words[1] && words[2] && words[3]; words += 4) {
        const int section =
            pt_iscache_add_file(cache, words[0], strtoull(words[1], NULL, 0),
                                strtoull(words[2], NULL, 0), strtoull(words[3], NULL, 0));

        if (section < 0 || pt_image_add_cached(image, cache, section, NULL) < 0)
            fprintf(stderr, "cannot load %s\n", words[0]);
    }
    return image;
}

int main(int argc, char **argv)
{
    const int fd = argc > 2 ? open(argv[2], O_RDONLY | O_CLOEXEC) : -1;
    struct counts counts = {0};
    struct stat status;

    if (fd < 0 || fstat(fd, &status) != 0)
        return 1;

    uint8_t *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return 1;

    const struct pt_config config = {
        .size = sizeof config, .begin = bytes, .end = bytes + status.st_size};
    struct pt_image_section_cache *cache = pt_iscache_alloc(NULL);
    pt_iscache_set_limit(cache, UINT64_MAX);

    struct pt_image *image = load_image(cache, argv + 3);
    (strcmp(argv[1], "block") ? follow_instructions : follow_blocks)(&config, image, &counts);
    printf("%llu %llu %llu\n", counts.instructions, counts.calls, counts.errors);
    pt_image_free(image);
    pt_iscache_free(cache);
    return 0;
}
