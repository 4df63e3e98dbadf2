/* Sets up OpenCSD's packet processors, and caches the text that they produce. */
#include "src/decode/cs_etm/opencsd.h"

#include "pmu/base/lazy_library.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/decode/cs_etm/opencsd_parts.h"

#include <sys/param.h>

enum {
    CACHED_TEXT_LIMIT = 144,
    TEXT_CACHE_BITS = 10,
    LINE_LIMIT = 1024,
    TYPE_LIMIT = 0x800, /* greater than every packet type of every protocol */
};

#define FUNCTIONS(X)                  \
    X(ocsd_create_dcd_tree)           \
    X(ocsd_destroy_dcd_tree)          \
    X(ocsd_def_errlog_init)           \
    X(ocsd_dt_attach_packet_callback) \
    X(ocsd_dt_create_decoder)         \
    X(ocsd_dt_process_data)           \
    X(ocsd_pkt_str)

/*
 * OpenCSD is loaded on demand: linking its C++ runtime would triple every command's start-up time.
 */
DEFINE_LIBRARY(FUNCTIONS)

struct id_decoder {
    struct opencsd_decoder *decoder;
    const struct etm_source *source;
    uint8_t trace_id;
};

/* The fields that determine the text of an atom or address packet. Zero for other packets. */
struct text_key {
    uint64_t value;
    uint64_t form;
};

/* OpenCSD formats text slowly and most packets repeat, so their text is cached. */
struct cached_text {
    struct text_key key;
    char text[CACHED_TEXT_LIMIT];
};

struct opencsd_decoder {
    dcd_tree_handle_t tree;
    bool framed;
    struct opencsd_options options;
    struct opencsd_output output;
    struct id_decoder by_id[TRACE_ID_LIMIT];
    uint8_t kinds[ETM_PROTOCOL_COUNT][TYPE_LIMIT]; /* 0 until a packet of that type has been seen */
    struct cached_text texts[]; /* 2^TEXT_CACHE_BITS entries if options.with_lines is set */
};

pthread_mutex_t opencsd_lock = PTHREAD_MUTEX_INITIALIZER;

const char *opencsd_load(void)
{
    static bool loaded;
    AUTO_FREE char *file = xasprintf("libopencsd_c_api.so.%d", OCSD_VER_MAJOR);

    if (!loaded && load_library(file) && opencsd_load_follower(file)) {
        /* Turn the error log off, or threads would race to store the last error. */
        library.ocsd_def_errlog_init(OCSD_ERR_SEV_NONE, 0);
        loaded = true;
    }
    return loaded ? NULL : "the OpenCSD library (libopencsd_c_api) is not installed";
}

static const char *packet_text(const struct id_decoder *id_decoder, const void *packet,
                               char *buffer, int size)
{
    static const ocsd_trace_protocol_t protocols[ETM_PROTOCOL_COUNT] = {
        OCSD_PROTOCOL_ETMV3, OCSD_PROTOCOL_PTM, OCSD_PROTOCOL_ETMV4I, OCSD_PROTOCOL_ETMV4I};

    *buffer = '\0';
    pthread_mutex_lock(&opencsd_lock);
    library.ocsd_pkt_str(protocols[id_decoder->source->protocol], packet, buffer, size);
    pthread_mutex_unlock(&opencsd_lock);
    return buffer;
}

static struct text_key key_of(const struct id_decoder *id_decoder, const ocsd_etmv4_i_pkt *packet)
{
    if (id_decoder->source->protocol < ETM_PROTOCOL_ETM4)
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

static const char *cached_packet_text(const struct id_decoder *id_decoder, const void *packet,
                                      char *buffer)
{
    const struct text_key key = key_of(id_decoder, packet);

    if (!key.form || !id_decoder->decoder->options.with_lines)
        return packet_text(id_decoder, packet, buffer, LINE_LIMIT);

    const size_t slot = hash_bucket(key.value ^ key.form << 24, TEXT_CACHE_BITS);
    struct cached_text *cached = &id_decoder->decoder->texts[slot];
    if (cached->key.form != key.form || cached->key.value != key.value)
        packet_text(id_decoder, packet, cached->text, sizeof cached->text);
    cached->key = key;
    return cached->text;
}

/* The packet struct of every protocol starts with the packet's type. */
static unsigned type_of(const void *packet)
{
    return *(const unsigned *)packet;
}

static bool is_unsynced(const struct id_decoder *id_decoder, const void *packet)
{
    static const unsigned types[ETM_PROTOCOL_COUNT] = {ETM3_PKT_NOTSYNC, PTM_PKT_NOTSYNC,
                                                       ETM4_PKT_I_NOTSYNC, ETM4_PKT_I_NOTSYNC};

    return type_of(packet) == types[id_decoder->source->protocol];
}

/* Counts unsynchronized bytes. Only OpenCSD's monitor callback gets the size of a packet. */
static void monitor_packet(const void *context, ocsd_datapath_op_t operation,
                           ocsd_trc_index_t index, const void *packet, uint32_t size,
                           const uint8_t *bytes)
{
    const struct id_decoder *id_decoder = context;

    (void)index, (void)bytes;
    if (operation == OCSD_OP_DATA && is_unsynced(id_decoder, packet))
        id_decoder->decoder->output.skip(id_decoder->decoder->output.context, size);
}

static ocsd_datapath_resp_t take_packet(const void *context, ocsd_datapath_op_t operation,
                                        ocsd_trc_index_t index, const void *packet)
{
    const struct id_decoder *id_decoder = context;
    struct opencsd_decoder *decoder = id_decoder->decoder;
    char buffer[LINE_LIMIT];
    const char *text = NULL;

    if (operation != OCSD_OP_DATA ||
        (decoder->options.skips_unsynced && is_unsynced(id_decoder, packet)))
        return OCSD_RESP_CONT;

    uint8_t *kind = &decoder->kinds[id_decoder->source->protocol][type_of(packet) % TYPE_LIMIT];
    if (decoder->options.with_lines || !*kind)
        text = cached_packet_text(id_decoder, packet, buffer);
    if (!*kind)
        *kind = decoder->output.kind_of(decoder->output.context, text, strcspn(text, " :["));
    decoder->output.packet(decoder->output.context,
                           &(struct opencsd_packet){id_decoder->source, *kind, id_decoder->trace_id,
                                                    index,
                                                    decoder->options.with_lines ? text : NULL});
    return OCSD_RESP_CONT;
}

/*
 * OpenCSD 1.3 has no packet callback for ETE. Its ETMv4 packet processor also parses ETE, if
 * TRCIDR1 holds the ETE version in the place of the ETMv4 version.
 */
static uint32_t version_register(const struct etm_source *source)
{
    if (source->protocol != ETM_PROTOCOL_ETE)
        return source->idr1;
    return (uint32_t)(bits(source->devarch, 15, 12) << 8 | bits(source->devarch, 19, 16) << 4);
}

union opencsd_config opencsd_config_for(const struct etm_source *source, uint8_t id)
{
    const bool is_recent = source->protocol == ETM_PROTOCOL_ETE || bits(source->idr1, 7, 4) >= 4;

    if (source->protocol < ETM_PROTOCOL_ETM4)
        return (union opencsd_config){
            .etm3 = {source->idr, source->control, source->ccer, id, ARCH_V7, profile_CortexA}};
    return (union opencsd_config){.etm4 = {.reg_idr0 = source->idr0,
                                           .reg_idr1 = version_register(source),
                                           .reg_idr2 = source->idr2,
                                           .reg_idr8 = source->idr8,
                                           .reg_configr = source->control,
                                           .reg_traceidr = id,
                                           .arch_ver = is_recent ? ARCH_AA64 : ARCH_V8,
                                           .core_prof = profile_CortexA}};
}

static void add_decoder(struct opencsd_decoder *decoder, const struct etm_source *source,
                        uint8_t id)
{
    const union opencsd_config config = opencsd_config_for(source, id);
    const char *name = etm_protocol_name(MIN(source->protocol, ETM_PROTOCOL_ETM4));
    struct id_decoder *id_decoder = &decoder->by_id[id];
    unsigned char handle;

    *id_decoder = (struct id_decoder){decoder, source, id};
    if (library.ocsd_dt_create_decoder(decoder->tree, name, OCSD_CREATE_FLG_PACKET_PROC, &config,
                                       &handle) != OCSD_OK)
        return;
    library.ocsd_dt_attach_packet_callback(decoder->tree, handle, OCSD_C_API_CB_PKT_SINK,
                                           take_packet, id_decoder);
    if (decoder->options.skips_unsynced)
        library.ocsd_dt_attach_packet_callback(decoder->tree, handle, OCSD_C_API_CB_PKT_MON,
                                               monitor_packet, id_decoder);
}

struct opencsd_decoder *opencsd_create(const struct trace_id_map *map,
                                       const struct etm_source *raw_source,
                                       struct opencsd_options options, struct opencsd_output output)
{
    const size_t cache_size =
        options.with_lines ? sizeof(struct cached_text) << TEXT_CACHE_BITS : 0;
    struct opencsd_decoder *decoder = xcalloc(1, sizeof *decoder + cache_size);

    decoder->framed = map;
    decoder->options = options;
    decoder->output = output;
    pthread_mutex_lock(&opencsd_lock);
    /* The driver marks lost data with a barrier of four frame syncs. */
    decoder->tree =
        library.ocsd_create_dcd_tree(map ? OCSD_TRC_SRC_FRAME_FORMATTED : OCSD_TRC_SRC_SINGLE,
                                     OCSD_DFRMTR_FRAME_MEM_ALIGN | OCSD_DFRMTR_RESET_ON_4X_FSYNC);
    if (decoder->tree && !map)
        add_decoder(decoder, raw_source, raw_source->trace_id);
    for (uint8_t id = 0; decoder->tree && map && id < TRACE_ID_LIMIT; id++) {
        if (map->sources[id])
            add_decoder(decoder, map->sources[id], id);
    }
    pthread_mutex_unlock(&opencsd_lock);
    return decoder;
}

void opencsd_destroy(struct opencsd_decoder *decoder)
{
    if (!decoder)
        return;
    pthread_mutex_lock(&opencsd_lock);
    library.ocsd_destroy_dcd_tree(decoder->tree);
    pthread_mutex_unlock(&opencsd_lock);
    free(decoder);
}

void opencsd_reset(struct opencsd_decoder *decoder)
{
    if (decoder->tree)
        library.ocsd_dt_process_data(decoder->tree, OCSD_OP_RESET, 0, 0, NULL, NULL);
}

size_t opencsd_feed(struct opencsd_decoder *decoder, uint32_t index, const uint8_t *bytes,
                    size_t size)
{
    const size_t usable = !decoder->tree    ? 0
                          : decoder->framed ? size - size % FRAGMENT_FRAME_SIZE
                                            : size;
    size_t done = 0;

    while (done < usable) {
        uint32_t used = 0;
        const ocsd_datapath_resp_t response =
            library.ocsd_dt_process_data(decoder->tree, OCSD_OP_DATA, index + (uint32_t)done,
                                         (uint32_t)(usable - done), bytes + done, &used);

        done += used;
        if (OCSD_DATA_RESP_IS_FATAL(response) || !used)
            break;
    }
    return done < usable ? done : usable;
}
