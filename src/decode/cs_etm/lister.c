#include "src/decode/cs_etm/lister.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <dlfcn.h>
#include <opencsd/c_api/opencsd_c_api.h>
#include <stdio.h>

enum {
    FRAME_SIZE = 16,
    LINE_LIMIT = 1024,
    TYPE_LIMIT = 0x400, /* above every packet type of every protocol */
};

#define FUNCTIONS(X)                    \
    X(ocsd_create_dcd_tree)             \
    X(ocsd_destroy_dcd_tree)            \
    X(ocsd_def_errlog_init)             \
    X(ocsd_def_errlog_config_output)    \
    X(ocsd_def_errlog_set_strprint_cb)  \
    X(ocsd_dt_attach_packet_callback)   \
    X(ocsd_dt_create_decoder)           \
    X(ocsd_dt_process_data)             \
    X(ocsd_dt_set_pkt_protocol_printer) \
    X(ocsd_pkt_str)

#define DECLARE(name) __typeof__(name) *name;
static struct {
    FUNCTIONS(DECLARE)
} library;

#ifdef OPENCSD_IS_LINKED

#define RESOLVE(name) library.name = name;
static const char *resolve_functions(void)
{
    FUNCTIONS(RESOLVE)
    return NULL;
}

#else

#define RESOLVE(name) found &= (library.name = dlsym(handle, #name)) != NULL;

/* Not linked, because it and its C++ runtime would triple the start-up time of every command. */
static const char *resolve_functions(void)
{
    AUTO_FREE char *file = xasprintf("libopencsd_c_api.so.%d", OCSD_VER_MAJOR);
    void *handle = dlopen(file, RTLD_NOW);
    bool found = true;

    if (handle) {
        FUNCTIONS(RESOLVE)
    }
    return handle && found ? NULL : "the OpenCSD library (libopencsd_c_api) is not installed";
}

#endif

struct channel {
    struct lister *lister;
    const struct source *source;
};

struct lister {
    dcd_tree_handle_t tree;
    bool framed;
    bool with_lines;
    struct lister_output output;
    struct channel channels[TRACE_ID_LIMIT];
    char *names[PROTOCOL_COUNT][TYPE_LIMIT]; /* of the packet types that have been seen */
};

const char *lister_load(void)
{
    static bool loaded;
    const char *fault = loaded ? NULL : resolve_functions();

    if (!loaded && !fault) {
        library.ocsd_def_errlog_init(OCSD_ERR_SEV_ERROR, 1);
        library.ocsd_def_errlog_config_output(C_API_MSGLOGOUT_FLG_NONE, NULL);
        loaded = true;
    }
    return fault;
}

static size_t name_length(const char *text)
{
    return strcspn(text, " :[");
}

/* A packet's line is "Idx:27; ID:10;<tab>NAME : ...". The library's other remarks are dropped. */
static void take_line(const void *context, const char *text, int length)
{
    const struct lister *lister = context;
    char line[LINE_LIMIT];
    uint64_t index, id;

    snprintf(line, sizeof line, "%.*s", length, text);
    line[strcspn(line, "\n")] = '\0';

    const char *rest = text_after(line, "Idx:");
    if (!rest || !scan_digits(&rest, 10, &index) || !(rest = text_after(rest, "; ID:")) ||
        !scan_digits(&rest, 16, &id) || !(rest = text_after(rest, ";\t")) || id >= TRACE_ID_LIMIT)
        return;

    const struct listed_packet packet = {lister->channels[lister->framed ? id : 0].source, rest,
                                         name_length(rest), line, (uint32_t)index};
    if (packet.source)
        lister->output.packet(lister->output.context, &packet);
}

/* The quick way, with no text. Every protocol's packet starts with its type. */
static ocsd_datapath_resp_t take_packet(const void *context, ocsd_datapath_op_t operation,
                                        ocsd_trc_index_t index, const void *raw_packet)
{
    static const ocsd_trace_protocol_t protocols[PROTOCOL_COUNT] = {
        OCSD_PROTOCOL_ETMV3, OCSD_PROTOCOL_PTM, OCSD_PROTOCOL_ETMV4I, OCSD_PROTOCOL_ETMV4I};
    const struct channel *channel = context;
    struct lister *lister = channel->lister;

    if (operation != OCSD_OP_DATA)
        return OCSD_RESP_CONT;

    char **name =
        &lister->names[channel->source->protocol][*(const unsigned *)raw_packet % TYPE_LIMIT];
    if (!*name) {
        char line[LINE_LIMIT] = "";

        library.ocsd_pkt_str(protocols[channel->source->protocol], raw_packet, line, sizeof line);
        *name = xstrndup(line, name_length(line));
    }
    lister->output.packet(
        lister->output.context,
        &(struct listed_packet){channel->source, *name, strlen(*name), NULL, index});
    return OCSD_RESP_CONT;
}

union decoder_config {
    ocsd_etmv3_cfg etm3; /* PTM's is laid out alike */
    ocsd_etmv4_cfg etm4;
    ocsd_ete_cfg ete;
};

static union decoder_config config_for(const struct source *source, uint8_t id)
{
    union decoder_config config;

    if (source->protocol == PROTOCOL_ETE)
        config.ete = (ocsd_ete_cfg){source->idr0, source->idr1,    source->idr2,
                                    source->idr8, source->devarch, source->control,
                                    id,           ARCH_AA64,       profile_CortexA};
    else if (source->protocol == PROTOCOL_ETM4)
        config.etm4 =
            (ocsd_etmv4_cfg){.reg_idr0 = source->idr0,
                             .reg_idr1 = source->idr1,
                             .reg_idr2 = source->idr2,
                             .reg_idr8 = source->idr8,
                             .reg_configr = source->control,
                             .reg_traceidr = id,
                             .arch_ver = bits(source->idr1, 7, 4) >= 4 ? ARCH_AA64 : ARCH_V8,
                             .core_prof = profile_CortexA};
    else
        config.etm3 = (ocsd_etmv3_cfg){source->idr, source->control, source->ccer,
                                       id,          ARCH_V7,         profile_CortexA};
    return config;
}

static void add_decoder(struct lister *lister, const struct source *source, uint8_t id)
{
    const union decoder_config config = config_for(source, id);
    struct channel *channel = &lister->channels[lister->framed ? id : 0];
    unsigned char handle;

    *channel = (struct channel){lister, source};
    if (library.ocsd_dt_create_decoder(lister->tree, protocol_name(source->protocol),
                                       OCSD_CREATE_FLG_PACKET_PROC, &config, &handle) != OCSD_OK)
        return;

    /* OpenCSD 1.3 has no callback for ETE, whose packets then take the slow way. */
    if (lister->with_lines ||
        library.ocsd_dt_attach_packet_callback(lister->tree, handle, OCSD_C_API_CB_PKT_SINK,
                                               take_packet, channel) != OCSD_OK)
        library.ocsd_dt_set_pkt_protocol_printer(lister->tree, handle, 0);
}

struct lister *lister_create(const struct id_map *map, const struct source *raw_source,
                             bool with_lines, struct lister_output output)
{
    struct lister *lister = xcalloc(1, sizeof *lister);

    lister->framed = map;
    lister->with_lines = with_lines;
    lister->output = output;
    /* The driver marks lost data with a frame of four syncs. */
    lister->tree =
        library.ocsd_create_dcd_tree(map ? OCSD_TRC_SRC_FRAME_FORMATTED : OCSD_TRC_SRC_SINGLE,
                                     OCSD_DFRMTR_FRAME_MEM_ALIGN | OCSD_DFRMTR_RESET_ON_4X_FSYNC);
    if (!lister->tree)
        return lister;
    if (!map)
        add_decoder(lister, raw_source, raw_source->trace_id);
    for (uint8_t id = 0; map && id < TRACE_ID_LIMIT; id++) {
        if (map->sources[id])
            add_decoder(lister, map->sources[id], id);
    }
    return lister;
}

void lister_destroy(struct lister *lister)
{
    if (!lister)
        return;
    library.ocsd_destroy_dcd_tree(lister->tree);
    for (size_t protocol = 0; protocol < PROTOCOL_COUNT; protocol++) {
        for (size_t type = 0; type < TYPE_LIMIT; type++)
            free(lister->names[protocol][type]);
    }
    free(lister);
}

void lister_reset(struct lister *lister)
{
    if (!lister->tree)
        return;
    /* All trees print through one logger. */
    library.ocsd_def_errlog_set_strprint_cb(lister->tree, lister, take_line);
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
