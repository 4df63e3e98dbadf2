/* Intel PT packets. One table gives each packet's opcode, length, text and fields. */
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
    TO_THE_END = 0, /* as a field's width */
};

enum style {
    DECIMAL,
    HEX,
    HEX_BYTE,
    OUTCOMES,    /* of branches, below a marker bit */
    CYCLES,      /* spread over the bytes of a CYC packet */
    EXEC_MODE,   /* 16, 64 or 32 */
    ITEM_SIZE,   /* 8 or 4 */
    LABEL_ALONE, /* text without a value */
};

struct field {
    const char *label; /* goes before the value in a line */
    const char *key;   /* names it in JSON */
    enum style style;
    uint8_t first_bit; /* counted from the start of the packet */
    uint8_t width;
};

struct form {
    enum opcode_page page;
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

/* Bits 7:5 of an IP packet say how much of the address follows. */
#define IP_FORMS(opcode, kind)                                               \
    {FIRST_BYTE, 0xff, 0x00 | (opcode), kind, 1, {TEXT(" no ip")}},          \
    {FIRST_BYTE, 0xff, 0x20 | (opcode), kind, 3, {VALUE("payload", 1)}},     \
    {FIRST_BYTE, 0xff, 0x40 | (opcode), kind, 5, {VALUE("payload", 1)}},     \
    {FIRST_BYTE, 0xff, 0x60 | (opcode), kind, 7, {VALUE("payload", 1)}},     \
    {FIRST_BYTE, 0xff, 0x80 | (opcode), kind, 7, {VALUE("payload", 1)}},     \
    {FIRST_BYTE, 0xff, 0xc0 | (opcode), kind, 9, {VALUE("payload", 1)}}

/* Of the rows that match an opcode, the last wins. */
static const struct form forms[] = {
    {FIRST_BYTE, 0x00, 0x00, PACKET_BAD, 1, {{0}}},
    {FIRST_BYTE, 0x01, 0x00, TNT,        1, {{" ", "outcomes", OUTCOMES, 1, 7}}},
    {FIRST_BYTE, 0xff, 0x00, PACKET_PAD, 1, {{0}}},
    {FIRST_BYTE, 0x03, 0x03, CYC,        1, {{" ", "cycles", CYCLES, 0, 0}}},
    {FIRST_BYTE, 0xff, 0x19, TSC,        8, {VALUE("tsc", 1)}},
    {FIRST_BYTE, 0xff, 0x59, MTC,        2, {VALUE("ctc", 1)}},
    IP_FORMS(0x0d, TIP),
    IP_FORMS(0x11, TIP_PGE),
    IP_FORMS(0x01, TIP_PGD),
    IP_FORMS(0x1d, FUP),
    {IN_BLOCK_OF_4, 0x07, 0x04, BIP, 5, BIP_FIELDS},
    {IN_BLOCK_OF_8, 0x07, 0x04, BIP, 9, BIP_FIELDS},

    {AFTER_99, 0xe2, 0x00, MODE_EXEC, 2, EXEC_FIELDS},
    {AFTER_99, 0xe3, 0x02, MODE_EXEC, 2, EXEC_FIELDS},
    {AFTER_99, 0xe2, 0x20, MODE_TSX,  2, TSX_FIELDS},
    {AFTER_99, 0xe3, 0x22, MODE_TSX,  2, TSX_FIELDS},
    {AFTER_D9, 0x40, 0x00, TRIG,      3, {TRIG_FIELDS}},
    {AFTER_D9, 0x40, 0x40, TRIG,      5, {TRIG_FIELDS, {" ICNT ", "instructions", DECIMAL, 24, 16}}},

    {AFTER_02, 0xff, 0xa3, TNT,         8, {{" ", "outcomes", OUTCOMES, 16, 48}}},
    {AFTER_02, 0xff, 0x82, PSB,  PSB_SIZE, {{0}}},
    {AFTER_02, 0xff, 0x23, PSBEND,      2, {{0}}},
    {AFTER_02, 0xff, 0xf3, OVF,         2, {{0}}},
    {AFTER_02, 0xff, 0x83, TRACE_STOP,  2, {{0}}},
    {AFTER_02, 0xff, 0x03, CBR,         4, {VALUE("ratio", 2)}},
    {AFTER_02, 0xff, 0xc8, VMCS,        7, {VALUE("payload", 2)}},
    {AFTER_02, 0xff, 0xc3, MNT,        11, {VALUE("payload", 3)}},
    {AFTER_02, 0x7f, 0x12, PTWRITE,     6, {VALUE("payload", 2), FUP_FOLLOWS(15)}},
    {AFTER_02, 0x7f, 0x32, PTWRITE,    10, {VALUE("payload", 2), FUP_FOLLOWS(15)}},
    {AFTER_02, 0x7f, 0x62, EXSTOP,      2, {FUP_FOLLOWS(15)}},
    {AFTER_02, 0x7f, 0x33, BEP,         2, {FUP_FOLLOWS(15)}},
    {AFTER_02, 0xff, 0x43, PIP,         8, {{" ", "payload", HEX, 17, 47},
                                            {" (NR=", "in_guest", DECIMAL, 16, 1}, TEXT(")")}},
    {AFTER_02, 0xff, 0x73, TMA,         7, {{" CTC ", "ctc", HEX, 16, 16},
                                            {" FC ", "fast_counter", HEX, 40, 9}}},
    {AFTER_02, 0xff, 0xc2, MWAIT,      10, {VALUE("payload", 2), {" Hints ", "hints", HEX, 16, 8},
                                            {" Extensions ", "extensions", HEX, 48, 2}}},
    {AFTER_02, 0xff, 0x22, PWRE,        4, {VALUE("payload", 2), {" HW:", "by_hardware", DECIMAL, 23, 1},
                                            {" CState:", "cstate", DECIMAL, 28, 4},
                                            {" Sub-CState:", "sub_cstate", DECIMAL, 24, 4}}},
    {AFTER_02, 0xff, 0xa2, PWRX,        7, {VALUE("payload", 2),
                                            {" Last CState:", "last_cstate", DECIMAL, 20, 4},
                                            {" Deepest CState:", "deepest_cstate", DECIMAL, 16, 4},
                                            {" Wake Reason ", "wake_reason", HEX, 24, 4}}},
    {AFTER_02, 0xff, 0x63, BBP,         3, {{" SZ ", "item_size", ITEM_SIZE, 23, 1},
                                            {"-byte Type ", "type", HEX, 16, 5}}},
    {AFTER_02, 0xff, 0x13, CFE,         4, {FUP_FOLLOWS(23), {" Type ", "type", HEX_BYTE, 16, 5},
                                            {" Vector ", "vector", HEX, 24, 8}}},
    {AFTER_02, 0xff, 0x53, EVD,        11, {{" Type ", "type", HEX_BYTE, 16, 6},
                                            {" Payload ", "payload", HEX, 24, TO_THE_END}}},
};
/* clang-format on */

/* The index in `forms` for each opcode. 0 is the bad packet. */
static uint8_t form_by_opcode[PAGE_COUNT][256];

static void index_forms(void)
{
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        for (unsigned opcode = 0; opcode < 256; opcode++) {
            if ((opcode & forms[i].mask) != forms[i].opcode)
                continue;
            form_by_opcode[forms[i].page][opcode] = (uint8_t)i;
            if (forms[i].page == FIRST_BYTE)
                form_by_opcode[IN_BLOCK_OF_4][opcode] = form_by_opcode[IN_BLOCK_OF_8][opcode] =
                    (uint8_t)i;
        }
    }
}

static void prepare(void)
{
    index_forms();
    pt_prepare_bulk();
}

static void start(void *state, uint64_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    (void)state, (void)size;
    pthread_once(&once, prepare);
}

static enum opcode_page page_after(uint8_t first_byte)
{
    switch (first_byte) {
    case 0x02:
        return AFTER_02;
    case 0x99:
        return AFTER_99;
    case 0xd9:
        return AFTER_D9;
    default:
        return FIRST_BYTE;
    }
}

/* May exceed `size`, if the packet runs on, or CYC_SIZE_LIMIT, if it is bad. */
static uint32_t cyc_size(const uint8_t *bytes, size_t size)
{
    uint32_t length = 1;

    for (bool more = bytes[0] & 4; more && length <= CYC_SIZE_LIMIT; length++)
        more = length < size && (bytes[length] & 1);
    return length;
}

/* Checks what the opcode cannot tell, as far as the bytes go. */
static bool is_well_formed(const struct packet *packet, const uint8_t *bytes, size_t size)
{
    if (packet->kind == PSB)
        return memcmp(bytes, bytes + 2, (size < PSB_SIZE ? size : PSB_SIZE) - 2) == 0;
    if (packet->kind == MNT)
        return size < 3 || bytes[2] == MNT_THIRD_BYTE;
    return packet->kind != CYC || packet->size <= CYC_SIZE_LIMIT;
}

static void update_ip(struct pt_state *state, const uint8_t *bytes, size_t size)
{
    const uint64_t replaced = replaced_ip_bits(bytes[0]);

    state->last_ip =
        expand_ip(state->last_ip, load_le(bytes + 1, size - 1), replaced, spare_ip_bits(bytes[0]));
    state->last_ip_is_known |= replaced == UINT64_MAX;
}

static void update_state(struct pt_state *state, const uint8_t *bytes, const struct packet *packet)
{
    const uint64_t allowed_in_block = bit(PACKET_PAD) | bit(TSC) | bit(TMA) | bit(MTC) | bit(CYC) |
                                      bit(CBR) | bit(MNT) | bit(FUP) | bit(EXSTOP) | bit(PWRE) |
                                      bit(PWRX) | bit(BIP);

    if (!(allowed_in_block & bit(packet->kind)))
        state->page = FIRST_BYTE;
    if (is_ip_kind(packet->kind))
        update_ip(state, bytes, packet->size);
    else if (packet->kind == BBP)
        state->page = bytes[2] & 0x80 ? IN_BLOCK_OF_4 : IN_BLOCK_OF_8;
    else if (packet->kind == PSB)
        *state = (struct pt_state){.last_ip_is_known = true, .in_status = true};
    else if (packet->kind == PSBEND || packet->kind == OVF)
        state->in_status = false;
}

static bool next(void *stream, const uint8_t *bytes, size_t size, uint64_t position,
                 struct packet *packet)
{
    struct pt_state *state = stream;
    const enum opcode_page page = page_after(bytes[0]);

    (void)position;
    if (page != FIRST_BYTE && size < 2)
        return false;

    const uint8_t index =
        page == FIRST_BYTE ? form_by_opcode[state->page][bytes[0]] : form_by_opcode[page][bytes[1]];
    const struct form *form = &forms[index];

    *packet = (struct packet){
        .kind = form->kind,
        .form = index,
        .folds_to = FOLDED_SIZE,
        .size = form->kind == CYC ? cyc_size(bytes, size) : form->size,
    };
    if (form->kind == PACKET_BAD || !is_well_formed(packet, bytes, size))
        set_bad_packet(packet);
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
        return cycle_count(packet->bytes, packet->size);

    const unsigned shift = field->first_bit % 8U;
    const unsigned width = field->width ? field->width : 8 * packet->size - field->first_bit;
    const uint64_t value =
        bits(load_le(packet->bytes + field->first_bit / 8, (shift + width + 7) / 8),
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
    case OUTCOMES:
        return write_counted_outcomes(out, value);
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

    out = write_packet_bytes(out, packet, BYTE_COLUMNS);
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
    return write_size_heading(out, "Intel Processor Trace", size, false);
}

static struct packet_field get_field(const struct packet *packet, const struct field *field)
{
    const uint64_t value = field_value(packet, field);
    char outcomes[64];

    if (field->style == OUTCOMES)
        return text_field(field->key, outcomes,
                          (size_t)(write_outcomes(outcomes, value) - outcomes));
    if (field->style == HEX || field->style == HEX_BYTE)
        return hex_field(field->key, value);
    return decimal_field(field->key, value);
}

static size_t get_fields(const struct packet *packet, struct packet_field *fields)
{
    const struct form *form = &forms[packet->form];
    const struct pt_state *state = packet->state;
    size_t count = 0;

    for (; count < COUNT_OF(form->fields) && form->fields[count].key; count++)
        fields[count] = get_field(packet, &form->fields[count]);
    if (is_ip_kind(packet->kind) && packet->size > 1 && state->last_ip_is_known)
        fields[count++] = hex_field("ip", state->last_ip);
    return count;
}

const struct decoder intel_pt_decoder = {
    .name = "intel_pt",
    .title = "Intel PT",
    .auxtrace_type = 1,
    .kind_names = kind_names,
    .roles = {.sync = "PSB", .overflow = "OVF", .flow = "TNT TIP TIP.PGE PTWRITE"},
    .beat_kind = MTC,
    .topics = pt_topics,
    .perf_command = "perf script --call-trace",
    .needs_code = true,
    .read_info = pt_read_info,
    .describe = pt_describe,
    .name_info = pt_name_info,
    .state_size = sizeof(struct pt_state),
    .longest_packet = PSB_SIZE,
    .start = start,
    .next = next,
    .write_heading = write_heading,
    .write_line = write_line,
    .get_fields = get_fields,
    .find_sync = pt_find_sync,
    .glean = pt_glean,
    .scan = pt_scan,
    .list = pt_list,
};
