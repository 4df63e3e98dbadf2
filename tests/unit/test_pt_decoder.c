/* The PT decoder, against literal bytes and against libipt. */
#include "pmu/base/text.h"
#include "src/decode/decoder.h"

#include "tests/unit/unit.h"

#include <fnmatch.h>
#include <intel-pt.h>
#include <inttypes.h>

enum { TEXT_COLUMN = 62 };

struct reading {
    const struct decoder *decoder;
    uint64_t state[8];
    const uint8_t *bytes;
    size_t left;
    struct packet packet;
    char line[PACKET_TEXT_LIMIT];
};

static struct reading start_reading(const void *bytes, size_t size)
{
    struct reading reading = {.decoder = decoder_by_name("intel_pt"), .bytes = bytes, .left = size};

    assert_true(reading.decoder->packets.state_size <= sizeof reading.state);
    reading.decoder->packets.start(reading.state, size);
    return reading;
}

/* Returns the next packet's text, and checks that no prefix of the packet parses as a packet. */
static const char *read_packet(struct reading *reading)
{
    size_t size = 1;

    while (
        !reading->decoder->packets.next(reading->state, reading->bytes, size, 0, &reading->packet))
        assert_true(++size <= reading->left);
    if (reading->packet.kind != PACKET_BAD)
        assert_int_equal(reading->packet.size, size);
    reading->packet.bytes = reading->bytes;
    reading->packet.state = reading->state;
    reading->decoder->packets.write_line(reading->line, &reading->packet)[-1] = '\0';
    reading->bytes += reading->packet.size;
    reading->left -= reading->packet.size;
    return reading->line + TEXT_COLUMN;
}

#define CASE(bytes, text)              \
    {                                  \
        bytes, sizeof(bytes) - 1, text \
    }

TEST(literal_packets)
{
    static const struct {
        const char *bytes;
        size_t size;
        const char *text; /* of each packet, joined by semicolons */
    } cases[] = {
        CASE("\x06\x0c\x04", "TNT T (1);TNT TN (2);TNT N (1)"),
        CASE("\x0f\x02", "CYC 0x21"),
        CASE("\x99\x05\x99\x22", "MODE.Exec IF:1 64;MODE.TSX TXAbort:1 InTX:0"),
        CASE("\x02\x13\x81\x0e", "CFE IP:1 Type 0x01 Vector 0xe"),
        CASE("\x02\x53\x02\x01\x02\x03\x04\x05\x06\x07\x08",
             "EVD Type 0x02 Payload 0x807060504030201"),
        CASE("\x02\x63\x84\x0c\x01\x02\x03\x04\x02\xb3\x0c",
             "BBP SZ 4-byte Type 0x4;BIP ID 0x01 Value 0x4030201;BEP IP:1;TNT TN (2)"),
        CASE("\x02\x63\x01\x59\x07\x14\x01\x00\x00\x00\x00\x00\x00\x80\x06\x14",
             "BBP SZ 8-byte Type 0x1;MTC 0x7;BIP ID 0x02 Value 0x8000000000000001;TNT T (1);"
             "TNT NTN (3)"),
        CASE("\xd9\x80\x03", "TRIG IP:1 Mult:0 Triggers 0x3"),
        CASE("\xd9\x60\x01\x34\x12", "TRIG IP:0 Mult:1 Triggers 0x1 ICNT 4660"),
        CASE("\xad\x99\x03", "Bad packet!;Bad packet!;CYC 0x0"),
        CASE("\x02\x52", "Bad packet!;TNT NTNNT (5)"),
        CASE("\x02\xc3\x06", "Bad packet!;CYC 0x18;TNT T (1)"),
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct reading reading = start_reading(cases[i].bytes, cases[i].size);
        AUTO_FREE char *text = NULL;

        while (reading.left)
            text_join(&text, ";", "%s", read_packet(&reading));
        assert_string_equal(text, cases[i].text);
    }
}

static char *expected_tnt(const struct pt_packet_tnt *tnt)
{
    char *text = xstrdup("TNT ");

    for (unsigned i = tnt->bit_size; i-- > 0;)
        text_append(&text, "%c", tnt->payload >> i & 1 ? 'T' : 'N');
    text_append(&text, " (%u)", tnt->bit_size);
    return text;
}

static char *expected_ip(const char *name, const struct pt_packet_ip *ip)
{
    return ip->ipc == pt_ipc_suppressed ? xasprintf("%s no ip", name)
                                        : xasprintf("%s 0x%" PRIx64, name, ip->ip);
}

static char *expected_mode(const struct pt_packet_mode *mode)
{
    if (mode->leaf == pt_mol_tsx)
        return xasprintf("MODE.TSX TXAbort:%u InTX:%u", mode->bits.tsx.abrt, mode->bits.tsx.intx);
    return xasprintf("* %d", mode->bits.exec.csl ? 64 : mode->bits.exec.csd ? 32 : 16);
}

/*
 * Returns the expected line for libipt's packet. A * stands for text that libipt does not provide.
 */
static char *expected_text(const struct pt_packet *packet)
{
    const __typeof__(packet->payload) *p = &packet->payload;

    /* clang-format off */
    switch (packet->type) {
    case ppt_pad:     return xstrdup("PAD");
    case ppt_psb:     return xstrdup("PSB");
    case ppt_psbend:  return xstrdup("PSBEND");
    case ppt_ovf:     return xstrdup("OVF");
    case ppt_stop:    return xstrdup("TraceSTOP");
    case ppt_tnt_8:
    case ppt_tnt_64:  return expected_tnt(&p->tnt);
    case ppt_tip:     return expected_ip("TIP", &p->ip);
    case ppt_tip_pge: return expected_ip("TIP.PGE", &p->ip);
    case ppt_tip_pgd: return expected_ip("TIP.PGD", &p->ip);
    case ppt_fup:     return expected_ip("FUP", &p->ip);
    case ppt_mode:    return expected_mode(&p->mode);
    case ppt_pip:     return xasprintf("PIP 0x%" PRIx64 " (NR=%u)", p->pip.cr3 >> 5, p->pip.nr);
    case ppt_vmcs:    return xasprintf("VMCS 0x%" PRIx64, p->vmcs.base >> 12);
    case ppt_cbr:     return xasprintf("CBR 0x%x", p->cbr.ratio);
    case ppt_tsc:     return xasprintf("TSC 0x%" PRIx64, p->tsc.tsc);
    case ppt_tma:     return xasprintf("TMA CTC 0x%x FC 0x%x", p->tma.ctc, p->tma.fc);
    case ppt_mtc:     return xasprintf("MTC 0x%x", p->mtc.ctc);
    case ppt_cyc:     return xasprintf("CYC 0x%" PRIx64, p->cyc.value);
    case ppt_mnt:     return xasprintf("MNT 0x%" PRIx64, p->mnt.payload);
    case ppt_exstop:  return xasprintf("EXSTOP IP:%u", p->exstop.ip);
    case ppt_ptw:     return xasprintf("PTWRITE 0x%" PRIx64 " IP:%u", p->ptw.payload, p->ptw.ip);
    case ppt_mwait:   return xasprintf("MWAIT * Hints 0x%x Extensions 0x%x", p->mwait.hints & 0xff,
                                       p->mwait.ext & 3);
    case ppt_pwre:    return xasprintf("PWRE * CState:%u Sub-CState:%u", p->pwre.state, p->pwre.sub_state);
    case ppt_pwrx:    return xasprintf("PWRX * Last CState:%u Deepest CState:%u *", p->pwrx.last,
                                       p->pwrx.deepest);
    default:          return xstrdup("a packet that this test does not know");
    }
    /* clang-format on */
}

/* Returns true, with the packet, if libipt can decode some random bytes. */
static bool random_packet(uint64_t *seed, struct pt_packet *packet)
{
    const uint64_t shape = random_below(seed, 32);
    uint8_t bytes[16];

    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)random_next(seed);

    if (shape < 24)
        bytes[0] = 0x02;
    if (shape == 24)
        bytes[0] = 0x99;
    for (size_t i = 2; bytes[0] == 0x02 && bytes[1] == 0x82 && i < sizeof bytes; i++)
        bytes[i] = bytes[i - 2];
    if (bytes[0] == 0x02 && bytes[1] == 0xc3)
        bytes[2] = 0x88;
    if (bytes[0] == 0x02 && bytes[1] == 0x73)
        bytes[4] = bytes[6] = 0; /* the reserved bits of TMA */
    if (bytes[0] == 0x99 && (bytes[1] & 3) == 3)
        return false; /* libipt accepts these bytes; perf and auxcap call them bad */
    if (bytes[0] == 0xd9 || (bytes[0] == 0x02 && (bytes[1] == 0x13 || bytes[1] == 0x53)))
        return false; /* TRIG, CFE and EVD, which only some versions of libipt have */
    if (bytes[0] == 0x99 && bytes[1] < 0x20)
        bytes[1] &= 3; /* the same for the IF bit of MODE.Exec */

    const struct pt_config config = {
        .size = sizeof config, .begin = bytes, .end = bytes + sizeof bytes};
    struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(&config);
    const bool valid =
        pt_pkt_sync_set(decoder, 0) >= 0 && pt_pkt_next(decoder, packet, sizeof *packet) > 0;

    pt_pkt_free_decoder(decoder);
    return valid;
}

TEST(libipt_agrees_on_a_generated_stream)
{
    enum { STREAM_SIZE = 200000 };
    AUTO_FREE uint8_t *stream = xcalloc(STREAM_SIZE, 1);
    const struct pt_config config = {
        .size = sizeof config, .begin = stream, .end = stream + STREAM_SIZE};
    struct pt_encoder *encoder = pt_alloc_encoder(&config);
    struct pt_packet packet;
    uint64_t seed = 5, kinds_seen = 0;

    while (!random_packet(&seed, &packet) || pt_enc_next(encoder, &packet) != -pte_eos)
        ;
    pt_free_encoder(encoder);

    struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(&config);
    struct reading reading = start_reading(stream, STREAM_SIZE);
    assert_true(pt_pkt_sync_set(decoder, 0) >= 0);
    while (pt_pkt_next(decoder, &packet, sizeof packet) > 0) {
        AUTO_FREE char *expected = expected_text(&packet);
        const char *text = read_packet(&reading);

        if (fnmatch(expected, text, 0) != 0)
            assert_string_equal(text, expected);
        assert_int_equal(reading.packet.size, packet.size);
        kinds_seen |= UINT64_C(1) << reading.packet.kind;
    }
    pt_pkt_free_decoder(decoder);
    assert_int_equal(reading.left, 0);
    assert_int_equal(__builtin_popcountll(kinds_seen),
                     25); /* all but BBP, BIP, BEP, CFE, EVD, TRIG */
}

TEST(addresses_are_expanded)
{
    static const char stream[] = "\x2d\x34\x12"                 /* the last IP is not known yet */
                                 "\x6d\x00\x10\x00\x81\xff\xff" /* sign-extended */
                                 "\x3d\x78\x56"                 /* low 16 bits */
                                 "\x01"                         /* no address */
                                 "\x51\x44\x33\x22\x11"         /* low 32 bits */
                                 "\x8d\x01\x00\x00\x00\x00\x00" /* low 48 bits */
                                 "\xcd\x08\x07\x06\x05\x04\x03\x02\x01" /* whole */
                                 "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82"
                                 "\x2d\x34\x12";
    static const uint64_t addresses[] = {0,
                                         0xffffffff81001000,
                                         0xffffffff81005678,
                                         0,
                                         0xffffffff11223344,
                                         0xffff000000000001,
                                         0x0102030405060708,
                                         0,
                                         0x1234};
    struct reading reading = start_reading(stream, sizeof stream - 1);

    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        struct packet_field fields[PACKET_FIELD_LIMIT];

        read_packet(&reading);

        const size_t count = reading.decoder->packets.get_fields(&reading.packet, fields);
        assert_int_equal(count == 2 ? fields[1].number : 0, addresses[i]);
    }
}

int main(void)
{
    const struct CMUnitTest pt_decoder[] = {
        cmocka_unit_test(literal_packets),
        cmocka_unit_test(libipt_agrees_on_a_generated_stream),
        cmocka_unit_test(addresses_are_expanded),
    };

    return cmocka_run_group_tests(pt_decoder, NULL, NULL);
}
