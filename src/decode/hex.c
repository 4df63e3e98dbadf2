/* The fallback decoder for an unknown format. Its "packets" are rows of 16 bytes. */
#include "src/decode/dump_line.h"

enum { ROW_SIZE = 16 };

static bool next(void *state, const uint8_t *bytes, size_t size, uint64_t position,
                 struct packet *packet)
{
    (void)state, (void)bytes, (void)position;
    *packet = (struct packet){.kind = PACKET_FIRST_OWN_KIND,
                              .size = size < ROW_SIZE ? (uint32_t)size : ROW_SIZE};
    return true;
}

static char *write_heading(char *out, uint64_t size)
{
    return dump_write_heading(out, "AUX", size, false);
}

static char *write_line(char *out, const struct packet *packet)
{
    return write_text(dump_write_bytes(out, packet, packet->size) - 1, "\n");
}

const struct decoder hex_decoder = {
    .name = "hex",
    .packets =
        {
            .kind_names = (const char *const[]){"BAD", "PAD", "DATA", NULL},
            .write_heading = write_heading,
            .write_line = write_line,
            .longest_packet = ROW_SIZE,
            .next = next,
        },
};
