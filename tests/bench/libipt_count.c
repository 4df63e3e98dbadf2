/* Counts the packets of bare Intel PT by type, with libipt. Prints all but the padding. */
#include <fcntl.h>
#include <intel-pt.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { TYPE_LIMIT = 64 };

int main(int argc, char **argv)
{
    const int fd = argc == 2 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
    unsigned long long counts[TYPE_LIMIT] = {0}, total = 0, errors = 0;
    struct pt_packet packet;
    struct stat status;

    if (fd < 0 || fstat(fd, &status) != 0)
        return 1;

    uint8_t *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    const struct pt_config config = {
        .size = sizeof config, .begin = bytes, .end = bytes + status.st_size};
    struct pt_packet_decoder *decoder = bytes != MAP_FAILED ? pt_pkt_alloc_decoder(&config) : NULL;
    if (!decoder)
        return 1;
    while (pt_pkt_sync_forward(decoder) >= 0) {
        int result;

        while ((result = pt_pkt_next(decoder, &packet, sizeof packet)) > 0)
            counts[packet.type % TYPE_LIMIT]++;
        if (result == -pte_eos)
            break;
        errors++;
    }
    for (unsigned type = 0; type < TYPE_LIMIT; type++)
        total += type != ppt_pad ? counts[type] : 0;
    printf("%llu packets, %llu errors\n", total, errors);
    pt_pkt_free_decoder(decoder);
    return 0;
}
