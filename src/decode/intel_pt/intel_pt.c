/*
 * Parses and prints Intel PT packets. One table gives each packet's opcode, size, text and fields.
 */
#include "pmu/base/alloc.h"
#include "pmu/base/number.h"
#include "src/decode/intel_pt/pt.h"

#include <pthread.h>

/* clang-format off */
static const char *const kind_names[] = {
    "BAD", "PAD",
    "TNT", "TIP", "TIP.PGE", "TIP.PGD", "FUP", "CYC", "TSC", "MTC", "MODE.Exec", "MODE.TSX",
    "PSB", "PSBEND", "PIP", "CBR", "TMA", "VMCS", "OVF", "TraceSTOP", "MNT", "PTWRITE", "EXSTOP",
    "MWAIT", "PWRE", "PWRX", "BBP", "BIP", "BEP", "CFE", "EVD", "TRIG", NULL,
};
/* clang-format on */

enum {
    CYC_SIZE_LIMIT = 10,
    MNT_THIRD_BYTE = 0x88,
    TO_THE_END = 0, /* the width of a field that extends to the end of the packet */
};

enum style {
    DECIMAL,
    HEX,
    HEX_BYTE,
    TNT_BITS,    /* taken and not-taken bits, below a stop bit */
    CYCLES,      /* spread over the bytes of a CYC packet */
    EXEC_MODE,   /* 16, 64 or 32 */
    ITEM_SIZE,   /* 8 or 4 */
    LABEL_ALONE, /* text without a value */
};

struct field {
    const char *label; /* printed before the value */
    const char *key;   /* the field's name in JSON */
    enum style style;
    uint8_t first_bit; /* counted from the start of the packet */
    uint8_t width;
};

struct form {
    enum pt_opcode_page page;
    uint8_t mask;
    uint8_t opcode;
    uint8_t kind;
    uint8_t size;
    struct field fields[4];
};

/* clang-format off */
#define VALUE(key, byte)             {" ", key, HEX, 8 * (byte), TO_THE_END}
#define FUP_FOLLOWS(position)        {" IP:", "fup_follows", DECIMAL, position, 1}
#define TEXT(label)                  {label, NULL, LABEL_ALONE, 0, 0}
#define EXEC_FIELDS                  {{" IF:", "interrupts", DECIMAL, 10, 1}, {" ", "bits", EXEC_MODE, 8, 2}}
#define TSX_FIELDS                   {{" TXAbort:", "abort", DECIMAL, 9, 1}, {" InTX:", "in_tx", DECIMAL, 8, 1}}
#define BIP_FIELDS                   {{" ID ", "id", HEX_BYTE, 3, 5}, {" Value ", "value", HEX, 8, TO_THE_END}}
#define TRIG_FIELDS                  FUP_FOLLOWS(15), {" Mult:", "multiple", DECIMAL, 13, 1}, \
                                     {" Triggers ", "triggers", HEX, 16, 8}

/* IPBytes, bits 7:5 of an IP packet, says how many bytes of the address follow. */
#define IP_FORMS(opcode, kind)                                                  \
    {PT_FIRST_BYTE, 0xff, 0x00 | (opcode), kind, 1, {TEXT(" no ip")}},          \
    {PT_FIRST_BYTE, 0xff, 0x20 | (opcode), kind, 3, {VALUE("payload", 1)}},     \
    {PT_FIRST_BYTE, 0xff, 0x40 | (opcode), kind, 5, {VALUE("payload", 1)}},     \
    {PT_FIRST_BYTE, 0xff, 0x60 | (opcode), kind, 7, {VALUE("payload", 1)}},     \
    {PT_FIRST_BYTE, 0xff, 0x80 | (opcode), kind, 7, {VALUE("payload", 1)}},     \
    {PT_FIRST_BYTE, 0xff, 0xc0 | (opcode), kind, 9, {VALUE("payload", 1)}}

/* If several rows match an opcode, the last row wins. */
static const struct form forms[] = {
    {PT_FIRST_BYTE, 0x00, 0x00, PACKET_BAD, 1, {{0}}},
    {PT_FIRST_BYTE, 0x01, 0x00, PT_TNT,     1, {{" ", "outcomes", TNT_BITS, 1, 7}}},
    {PT_FIRST_BYTE, 0xff, 0x00, PACKET_PAD, 1, {{0}}},
    {PT_FIRST_BYTE, 0x03, 0x03, PT_CYC,     1, {{" ", "cycles", CYCLES, 0, 0}}},
    {PT_FIRST_BYTE, 0xff, 0x19, PT_TSC,     8, {VALUE("tsc", 1)}},
    {PT_FIRST_BYTE, 0xff, 0x59, PT_MTC,     2, {VALUE("ctc", 1)}},
    IP_FORMS(0x0d, PT_TIP),
    IP_FORMS(0x11, PT_TIP_PGE),
    IP_FORMS(0x01, PT_TIP_PGD),
    IP_FORMS(0x1d, PT_FUP),
    {PT_IN_BLOCK_OF_4, 0x07, 0x04, PT_BIP, 5, BIP_FIELDS},
    {PT_IN_BLOCK_OF_8, 0x07, 0x04, PT_BIP, 9, BIP_FIELDS},

    {PT_AFTER_99, 0xe2, 0x00, PT_MODE_EXEC, 2, EXEC_FIELDS},
    {PT_AFTER_99, 0xe3, 0x02, PT_MODE_EXEC, 2, EXEC_FIELDS},
    {PT_AFTER_99, 0xe2, 0x20, PT_MODE_TSX,  2, TSX_FIELDS},
    {PT_AFTER_99, 0xe3, 0x22, PT_MODE_TSX,  2, TSX_FIELDS},
    {PT_AFTER_D9, 0x40, 0x00, PT_TRIG,      3, {TRIG_FIELDS}},
    {PT_AFTER_D9, 0x40, 0x40, PT_TRIG,      5, {TRIG_FIELDS, {" ICNT ", "instructions", DECIMAL, 24, 16}}},

    {PT_AFTER_02, 0xff, 0xa3, PT_TNT,         8, {{" ", "outcomes", TNT_BITS, 16, 48}}},
    {PT_AFTER_02, 0xff, 0x82, PT_PSB, PT_PSB_SIZE, {{0}}},
    {PT_AFTER_02, 0xff, 0x23, PT_PSBEND,      2, {{0}}},
    {PT_AFTER_02, 0xff, 0xf3, PT_OVF,         2, {{0}}},
    {PT_AFTER_02, 0xff, 0x83, PT_TRACE_STOP,  2, {{0}}},
    {PT_AFTER_02, 0xff, 0x03, PT_CBR,         4, {VALUE("ratio", 2)}},
    {PT_AFTER_02, 0xff, 0xc8, PT_VMCS,        7, {VALUE("payload", 2)}},
    {PT_AFTER_02, 0xff, 0xc3, PT_MNT,        11, {VALUE("payload", 3)}},
    {PT_AFTER_02, 0x7f, 0x12, PT_PTWRITE,     6, {VALUE("payload", 2), FUP_FOLLOWS(15)}},
    {PT_AFTER_02, 0x7f, 0x32, PT_PTWRITE,    10, {VALUE("payload", 2), FUP_FOLLOWS(15)}},
    {PT_AFTER_02, 0x7f, 0x62, PT_EXSTOP,      2, {FUP_FOLLOWS(15)}},
    {PT_AFTER_02, 0x7f, 0x33, PT_BEP,         2, {FUP_FOLLOWS(15)}},
    {PT_AFTER_02, 0xff, 0x43, PT_PIP,         8, {{" ", "payload", HEX, 17, 47},
                                                  {" (NR=", "in_guest", DECIMAL, 16, 1}, TEXT(")")}},
    {PT_AFTER_02, 0xff, 0x73, PT_TMA,         7, {{" CTC ", "ctc", HEX, 16, 16},
                                                  {" FC ", "fast_counter", HEX, 40, 9}}},
    {PT_AFTER_02, 0xff, 0xc2, PT_MWAIT,      10, {VALUE("payload", 2), {" Hints ", "hints", HEX, 16, 8},
                                                  {" Extensions ", "extensions", HEX, 48, 2}}},
    {PT_AFTER_02, 0xff, 0x22, PT_PWRE,        4, {VALUE("payload", 2), {" HW:", "by_hardware", DECIMAL, 23, 1},
                                                  {" CState:", "cstate", DECIMAL, 28, 4},
                                                  {" Sub-CState:", "sub_cstate", DECIMAL, 24, 4}}},
    {PT_AFTER_02, 0xff, 0xa2, PT_PWRX,        7, {VALUE("payload", 2),
                                                  {" Last CState:", "last_cstate", DECIMAL, 20, 4},
                                                  {" Deepest CState:", "deepest_cstate", DECIMAL, 16, 4},
                                                  {" Wake Reason ", "wake_reason", HEX, 24, 4}}},
    {PT_AFTER_02, 0xff, 0x63, PT_BBP,         3, {{" SZ ", "item_size", ITEM_SIZE, 23, 1},
                                                  {"-byte Type ", "type", HEX, 16, 5}}},
    {PT_AFTER_02, 0xff, 0x13, PT_CFE,         4, {FUP_FOLLOWS(23), {" Type ", "type", HEX_BYTE, 16, 5},
                                                  {" Vector ", "vector", HEX, 24, 8}}},
    {PT_AFTER_02, 0xff, 0x53, PT_EVD,        11, {{" Type ", "type", HEX_BYTE, 16, 6},
                                                  {" Payload ", "payload", HEX, 24, TO_THE_END}}},
};
/* clang-format on */

/* Maps each opcode to an index in `forms`. Index 0 is the bad packet. */
static uint8_t form_by_opcode[PT_PAGE_COUNT][256];

static void index_forms(void)
{
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        for (unsigned opcode = 0; opcode < 256; opcode++) {
            if ((opcode & forms[i].mask) != forms[i].opcode)
                continue;
            form_by_opcode[forms[i].page][opcode] = (uint8_t)i;
            if (forms[i].page == PT_FIRST_BYTE)
                form_by_opcode[PT_IN_BLOCK_OF_4][opcode] =
                    form_by_opcode[PT_IN_BLOCK_OF_8][opcode] = (uint8_t)i;
        }
    }
}

static void prepare(void)
{
    index_forms();
    pt_fast_path_init();
}

static void start(void *state, uint64_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    (void)state, (void)size;
    pthread_once(&once, prepare);
}

static enum pt_opcode_page page_after(uint8_t first_byte)
{
    switch (first_byte) {
    case 0x02:
        return PT_AFTER_02;
    case 0x99:
        return PT_AFTER_99;
    case 0xd9:
        return PT_AFTER_D9;
    default:
        return PT_FIRST_BYTE;
    }
}

/*
 * The result exceeds `size` if the packet is incomplete, and CYC_SIZE_LIMIT if the packet is bad.
 */
static uint32_t cyc_size(const uint8_t *bytes, size_t size)
{
    uint32_t length = 1;

    for (bool more = bytes[0] & 4; more && length <= CYC_SIZE_LIMIT; length++)
        more = length < size && (bytes[length] & 1);
    return length;
}

/* Checks the fixed bytes after the opcode, as far as they are available. */
static bool is_well_formed(const struct packet *packet, const uint8_t *bytes, size_t size)
{
    if (packet->kind == PT_PSB)
        return memcmp(bytes, bytes + 2, (size < PT_PSB_SIZE ? size : PT_PSB_SIZE) - 2) == 0;
    if (packet->kind == PT_MNT)
        return size < 3 || bytes[2] == MNT_THIRD_BYTE;
    return packet->kind != PT_CYC || packet->size <= CYC_SIZE_LIMIT;
}

static void update_ip(struct pt_state *state, const uint8_t *bytes, size_t size)
{
    const uint64_t replaced = pt_replaced_ip_bits(bytes[0]);

    state->last_ip = pt_expand_ip(state->last_ip, decode_load_le(bytes + 1, size - 1), replaced,
                                  pt_sign_extension_bits(bytes[0]));
    state->last_ip_is_known |= replaced == UINT64_MAX;
}

static void update_state(struct pt_state *state, const uint8_t *bytes, const struct packet *packet)
{
    const uint64_t allowed_in_block = bit(PACKET_PAD) | bit(PT_TSC) | bit(PT_TMA) | bit(PT_MTC) |
                                      bit(PT_CYC) | bit(PT_CBR) | bit(PT_MNT) | bit(PT_FUP) |
                                      bit(PT_EXSTOP) | bit(PT_PWRE) | bit(PT_PWRX) | bit(PT_BIP);

    if (!(allowed_in_block & bit(packet->kind)))
        state->page = PT_FIRST_BYTE;
    if (pt_is_ip_kind(packet->kind))
        update_ip(state, bytes, packet->size);
    else if (packet->kind == PT_BBP)
        state->page = bytes[2] & 0x80 ? PT_IN_BLOCK_OF_4 : PT_IN_BLOCK_OF_8;
    else if (packet->kind == PT_PSB)
        *state = (struct pt_state){.last_ip_is_known = true, .in_psb = true};
    else if (packet->kind == PT_PSBEND || packet->kind == PT_OVF)
        state->in_psb = false;
}

static bool next(void *stream, const uint8_t *bytes, size_t size, uint64_t position,
                 struct packet *packet)
{
    struct pt_state *state = stream;
    const enum pt_opcode_page page = page_after(bytes[0]);

    (void)position;
    if (page != PT_FIRST_BYTE && size < 2)
        return false;

    const uint8_t index = page == PT_FIRST_BYTE ? form_by_opcode[state->page][bytes[0]]
                                                : form_by_opcode[page][bytes[1]];
    const struct form *form = &forms[index];

    *packet = (struct packet){
        .kind = form->kind,
        .form = index,
        .folds_to = PT_FOLDED_SIZE,
        .size = form->kind == PT_CYC ? cyc_size(bytes, size) : form->size,
    };
    if (form->kind == PACKET_BAD || !is_well_formed(packet, bytes, size))
        packet_set_bad(packet);
    else if (packet->size > size)
        return false;
    else
        update_state(state, bytes, packet);
    return true;
}

static uint64_t field_value(const struct packet *packet, const struct field *field)
{
    static const uint8_t exec_modes[] = {16, 64, 32, 0};

    if (field->style == CYCLES)
        return pt_cycle_count(packet->bytes, packet->size);

    const unsigned shift = field->first_bit % 8U;
    const unsigned width = field->width ? field->width : 8 * packet->size - field->first_bit;
    const uint64_t value =
        bits(decode_load_le(packet->bytes + field->first_bit / 8, (shift + width + 7) / 8),
             shift + width - 1, shift);

    if (field->style == EXEC_MODE)
        return exec_modes[value & 3];
    if (field->style == ITEM_SIZE)
        return value ? 4 : 8;
    return value;
}

static char *write_value(char *out, enum style style, uint64_t value)
{
    switch (style) {
    case TNT_BITS:
        return pt_write_tnt_with_count(out, value);
    case HEX:
    case CYCLES:
        return write_0x(out, value);
    case HEX_BYTE:
        return write_hex(write_text(out, "0x"), value, 2);
    default:
        return write_decimal(out, value);
    }
}

static char *write_line(char *out, const struct packet *packet)
{
    const struct form *form = &forms[packet->form];

    out = dump_write_bytes(out, packet, PT_BYTE_COLUMNS);
    out = write_text(out, packet->kind == PACKET_BAD ? "Bad packet!" : kind_names[packet->kind]);
    for (size_t i = 0; i < COUNT_OF(form->fields) && form->fields[i].label; i++) {
        const struct field *field = &form->fields[i];

        out = write_text(out, field->label);
        if (field->style != LABEL_ALONE)
            out = write_value(out, field->style, field_value(packet, field));
    }
    return write_text(out, "\n");
}

static char *write_heading(char *out, uint64_t size)
{
    return dump_write_heading(out, "Intel Processor Trace", size, false);
}

static struct packet_field get_field(const struct packet *packet, const struct field *field)
{
    const uint64_t value = field_value(packet, field);
    char tnt_bits[64];

    if (field->style == TNT_BITS)
        return packet_field_text(field->key, tnt_bits,
                                 (size_t)(pt_write_tnt(tnt_bits, value) - tnt_bits));
    if (field->style == HEX || field->style == HEX_BYTE)
        return packet_field_hex(field->key, value);
    return packet_field_decimal(field->key, value);
}

static size_t get_fields(const struct packet *packet, struct packet_field *fields)
{
    const struct form *form = &forms[packet->form];
    const struct pt_state *state = packet->state;
    size_t count = 0;

    for (; count < COUNT_OF(form->fields) && form->fields[count].key; count++)
        fields[count] = get_field(packet, &form->fields[count]);
    if (pt_is_ip_kind(packet->kind) && packet->size > 1 && state->last_ip_is_known)
        fields[count++] = packet_field_hex("ip", state->last_ip);
    return count;
}

const struct decoder intel_pt_decoder = {
    .name = "intel_pt",
    .title = "Intel PT",
    .auxtrace_type = 1,
    .read_info = pt_read_info,
    .name_info = pt_name_info,
    .packets =
        {
            .kind_names = kind_names,
            .state_size = sizeof(struct pt_state),
            .longest_packet = PT_PSB_SIZE,
            .start = start,
            .next = next,
            .write_heading = write_heading,
            .write_line = write_line,
            .get_fields = get_fields,
            .find_sync = pt_find_sync,
            .list = pt_list,
        },
    .stats =
        {
            .roles = {.sync = "PSB",
                      .overflow = "OVF",
                      .flow = "TNT TIP TIP.PGE PTWRITE",
                      .branch = "TNT TIP TIP.PGE"},
            .mtc_kind = PT_MTC,
            .metrics = pt_metrics,
            .collect = pt_collect,
            .scan = pt_scan,
        },
    .exports =
        {
            .perf_command = "perf script --call-trace",
            .needs_code = true,
            .add_setup = pt_add_setup,
        },
};
