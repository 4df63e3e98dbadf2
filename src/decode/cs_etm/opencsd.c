#include "src/decode/cs_etm/opencsd.h"

#include "pmu/base/lazy_library.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <opencsd/c_api/opencsd_c_api.h>
#include <pthread.h>
#include <sys/param.h>

enum {
    KEPT_TEXT_LIMIT = 144,
    KEPT_TEXT_BITS = 10,
    LINE_LIMIT = 1024,
    TYPE_LIMIT = 0x800, /* above every packet type of every protocol */
};

#define FUNCTIONS(X)                  \
    X(ocsd_create_dcd_tree)           \
    X(ocsd_destroy_dcd_tree)          \
    X(ocsd_def_errlog_init)           \
    X(ocsd_dt_attach_packet_callback) \
    X(ocsd_dt_create_decoder)         \
    X(ocsd_dt_process_data)           \
    X(ocsd_pkt_str)

/* Not linked, because it and its C++ runtime would triple the start-up time of every command. */
DEFINE_LIBRARY(FUNCTIONS)

struct channel {
    struct lister *lister;
    const struct source *source;
    uint8_t trace_id;
};

/* All that the text of an atom or a plain address depends on. It is all zeros for other packets. */
struct text_key {
    uint64_t value;
    uint64_t form;
};

/* OpenCSD is slow to write text, and most packets keep coming again. */
struct kept_text {
    struct text_key key;
    char text[KEPT_TEXT_LIMIT];
};

struct lister {
    dcd_tree_handle_t tree;
    bool framed;
    struct lister_options options;
    struct lister_output output;
    struct channel channels[TRACE_ID_LIMIT];
    uint8_t kinds[PROTOCOL_COUNT][TYPE_LIMIT]; /* 0 until a packet of that type has been seen */
    struct kept_text texts[];                  /* with lines, 2^KEPT_TEXT_BITS of them */
};

/* OpenCSD keeps a list of its trees, and formats numbers in a buffer that all threads share. */
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

const char *lister_load(void)
{
    static bool loaded;
    AUTO_FREE char *file = xasprintf("libopencsd_c_api.so.%d", OCSD_VER_MAJOR);

    if (!loaded && load_library(file)) {
        /* Or threads would race to store its last error. */
        library.ocsd_def_errlog_init(OCSD_ERR_SEV_NONE, 0);
        loaded = true;
    }
    return loaded ? NULL : "the OpenCSD library (libopencsd_c_api) is not installed";
}

static const char *packet_text(const struct channel *channel, const void *packet, char *room,
                               int size)
{
    static const ocsd_trace_protocol_t protocols[PROTOCOL_COUNT] = {
        OCSD_PROTOCOL_ETMV3, OCSD_PROTOCOL_PTM, OCSD_PROTOCOL_ETMV4I, OCSD_PROTOCOL_ETMV4I};

    *room = '\0';
    pthread_mutex_lock(&library_lock);
    library.ocsd_pkt_str(protocols[channel->source->protocol], packet, room, size);
    pthread_mutex_unlock(&library_lock);
    return room;
}

static struct text_key key_of(const struct channel *channel, const ocsd_etmv4_i_pkt *packet)
{
    if (channel->source->protocol < PROTOCOL_ETM4)
        return (struct text_key){0};
    if (packet->type >= ETM4_PKT_I_ATOM_F6 && packet->type <= UINT8_MAX)
        return (struct text_key){packet->atom.En_bits,
                                 (uint64_t)packet->atom.num << 8 | packet->type};
    if (packet->type < ETM4_PKT_I_ADDR_MATCH || packet->type > ETM4_PKT_I_ADDR_L_64IS1)
        return (struct text_key){0};

    const uint64_t match = packet->type == ETM4_PKT_I_ADDR_MATCH ? packet->addr_exact_match_idx : 0;
    return (struct text_key){packet->v_addr.val, (uint64_t)packet->v_addr.size << 32 | match << 24 |
                                                     (uint64_t)packet->v_addr.pkt_bits << 16 |
                                                     (uint64_t)packet->v_addr.valid_bits << 8 |
                                                     packet->type};
}

static const char *recall_text(const struct channel *channel, const void *packet, char *room)
{
    const struct text_key key = key_of(channel, packet);

    if (!key.form || !channel->lister->options.with_lines)
        return packet_text(channel, packet, room, LINE_LIMIT);

    const size_t slot = slot_of(key.value ^ key.form << 24, KEPT_TEXT_BITS);
    struct kept_text *kept = &channel->lister->texts[slot];
    if (kept->key.form != key.form || kept->key.value != key.value)
        packet_text(channel, packet, kept->text, sizeof kept->text);
    kept->key = key;
    return kept->text;
}

/* Every protocol's packet starts with its type. */
static unsigned type_of(const void *packet)
{
    return *(const unsigned *)packet;
}

static bool is_unsynced(const struct channel *channel, const void *packet)
{
    static const unsigned types[PROTOCOL_COUNT] = {ETM3_PKT_NOTSYNC, PTM_PKT_NOTSYNC,
                                                   ETM4_PKT_I_NOTSYNC, ETM4_PKT_I_NOTSYNC};

    return type_of(packet) == types[channel->source->protocol];
}

/* Only a monitor is told a packet's size. */
static void watch_bytes(const void *context, ocsd_datapath_op_t operation, ocsd_trc_index_t index,
                        const void *packet, uint32_t size, const uint8_t *bytes)
{
    const struct channel *channel = context;

    (void)index, (void)bytes;
    if (operation == OCSD_OP_DATA && is_unsynced(channel, packet))
        channel->lister->output.skip(channel->lister->output.context, size);
}

static ocsd_datapath_resp_t take_packet(const void *context, ocsd_datapath_op_t operation,
                                        ocsd_trc_index_t index, const void *packet)
{
    const struct channel *channel = context;
    struct lister *lister = channel->lister;
    char room[LINE_LIMIT];
    const char *text = NULL;

    if (operation != OCSD_OP_DATA ||
        (lister->options.skips_unsynced && is_unsynced(channel, packet)))
        return OCSD_RESP_CONT;

    uint8_t *kind = &lister->kinds[channel->source->protocol][type_of(packet) % TYPE_LIMIT];
    if (lister->options.with_lines || !*kind)
        text = recall_text(channel, packet, room);
    if (!*kind)
        *kind = lister->output.kind_of(lister->output.context, text, strcspn(text, " :["));
    lister->output.packet(lister->output.context,
                          &(struct listed_packet){channel->source, *kind, channel->trace_id, index,
                                                  lister->options.with_lines ? text : NULL});
    return OCSD_RESP_CONT;
}

union decoder_config {
    ocsd_etmv3_cfg etm3; /* PTM's is laid out alike */
    ocsd_etmv4_cfg etm4;
};

/*
 * OpenCSD 1.3 gives no callback for ETE's packets. It reads them with its ETMv4 processor, though,
 * and that does the same when it finds ETE's version where ETMv4 has its own.
 */
static uint32_t version_register(const struct source *source)
{
    if (source->protocol != PROTOCOL_ETE)
        return source->idr1;
    return (uint32_t)(bits(source->devarch, 15, 12) << 8 | bits(source->devarch, 19, 16) << 4);
}

static union decoder_config config_for(const struct source *source, uint8_t id)
{
    const bool is_recent = source->protocol == PROTOCOL_ETE || bits(source->idr1, 7, 4) >= 4;

    if (source->protocol < PROTOCOL_ETM4)
        return (union decoder_config){
            .etm3 = {source->idr, source->control, source->ccer, id, ARCH_V7, profile_CortexA}};
    return (union decoder_config){.etm4 = {.reg_idr0 = source->idr0,
                                           .reg_idr1 = version_register(source),
                                           .reg_idr2 = source->idr2,
                                           .reg_idr8 = source->idr8,
                                           .reg_configr = source->control,
                                           .reg_traceidr = id,
                                           .arch_ver = is_recent ? ARCH_AA64 : ARCH_V8,
                                           .core_prof = profile_CortexA}};
}

static void add_decoder(struct lister *lister, const struct source *source, uint8_t id)
{
    const union decoder_config config = config_for(source, id);
    const char *name = protocol_name(MIN(source->protocol, PROTOCOL_ETM4));
    struct channel *channel = &lister->channels[id];
    unsigned char handle;

    *channel = (struct channel){lister, source, id};
    if (library.ocsd_dt_create_decoder(lister->tree, name, OCSD_CREATE_FLG_PACKET_PROC, &config,
                                       &handle) != OCSD_OK)
        return;
    library.ocsd_dt_attach_packet_callback(lister->tree, handle, OCSD_C_API_CB_PKT_SINK,
                                           take_packet, channel);
    if (lister->options.skips_unsynced)
        library.ocsd_dt_attach_packet_callback(lister->tree, handle, OCSD_C_API_CB_PKT_MON,
                                               watch_bytes, channel);
}

struct lister *lister_create(const struct id_map *map, const struct source *raw_source,
                             struct lister_options options, struct lister_output output)
{
    const size_t text_room = options.with_lines ? sizeof(struct kept_text) << KEPT_TEXT_BITS : 0;
    struct lister *lister = xcalloc(1, sizeof *lister + text_room);

    lister->framed = map;
    lister->options = options;
    lister->output = output;
    pthread_mutex_lock(&library_lock);
    /* The driver marks lost data with a frame of four syncs. */
    lister->tree =
        library.ocsd_create_dcd_tree(map ? OCSD_TRC_SRC_FRAME_FORMATTED : OCSD_TRC_SRC_SINGLE,
                                     OCSD_DFRMTR_FRAME_MEM_ALIGN | OCSD_DFRMTR_RESET_ON_4X_FSYNC);
    if (lister->tree && !map)
        add_decoder(lister, raw_source, raw_source->trace_id);
    for (uint8_t id = 0; lister->tree && map && id < TRACE_ID_LIMIT; id++) {
        if (map->sources[id])
            add_decoder(lister, map->sources[id], id);
    }
    pthread_mutex_unlock(&library_lock);
    return lister;
}

void lister_destroy(struct lister *lister)
{
    if (!lister)
        return;
    pthread_mutex_lock(&library_lock);
    library.ocsd_destroy_dcd_tree(lister->tree);
    pthread_mutex_unlock(&library_lock);
    free(lister);
}

void lister_reset(struct lister *lister)
{
    if (lister->tree)
        library.ocsd_dt_process_data(lister->tree, OCSD_OP_RESET, 0, 0, NULL, NULL);
}

size_t lister_feed(struct lister *lister, uint32_t index, const uint8_t *bytes, size_t size)
{
    const size_t usable = !lister->tree ? 0 : lister->framed ? size - size % FRAME_SIZE : size;
    size_t done = 0;

    while (done < usable) {
        uint32_t used = 0;
        const ocsd_datapath_resp_t response =
            library.ocsd_dt_process_data(lister->tree, OCSD_OP_DATA, index + (uint32_t)done,
                                         (uint32_t)(usable - done), bytes + done, &used);

        done += used;
        if (OCSD_DATA_RESP_IS_FATAL(response) || !used)
            break;
    }
    return done < usable ? done : usable;
}
