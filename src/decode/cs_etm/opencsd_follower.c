/* Runs OpenCSD's full decoder, and keeps from it the damaged trace on which it would crash. */
#include "pmu/base/lazy_library.h"
#include "pmu/base/number.h"
#include "src/decode/cs_etm/opencsd.h"
#include "src/decode/cs_etm/opencsd_parts.h"

#include <sys/param.h>

#define FUNCTIONS(X)                  \
    X(ocsd_create_dcd_tree)           \
    X(ocsd_destroy_dcd_tree)          \
    X(ocsd_dt_add_callback_mem_acc)   \
    X(ocsd_dt_attach_packet_callback) \
    X(ocsd_dt_create_decoder)         \
    X(ocsd_dt_process_data)           \
    X(ocsd_dt_set_gen_elem_outfn)

DEFINE_LIBRARY(FUNCTIONS)

/*
 * The ETMv4 and ETE decoder reads past its stack of elements if an exception or a Q element lacks
 * its address, or if a packet is about elements that are not there. So a packet processor checks
 * the bytes first, and counts the P0 elements as the decoder will.
 */
struct packet_check {
    bool has_sync, has_started;
    bool awaits_address;
    uint64_t uncommitted, depth_limit;
    uint64_t needs_address; /* a bit for each recent P0 element, with the newest in bit 0 */
};

struct opencsd_follower {
    const struct etm_source *source;
    struct etm_element_output output;
    dcd_tree_handle_t tree;    /* NULL if OpenCSD does not support the source's configuration */
    dcd_tree_handle_t checker; /* NULL for the older protocols */
    struct packet_check check;
};

bool opencsd_load_follower(const char *file)
{
    return load_library(file);
}

static enum etm_branch branch_of(const ocsd_generic_trace_elem *range)
{
    if (!range->last_instr_exec ||
        (range->last_i_type != OCSD_INSTR_BR && range->last_i_type != OCSD_INSTR_BR_INDIRECT))
        return ETM_BRANCH_NONE;
    if (range->last_i_subtype == OCSD_S_INSTR_BR_LINK)
        return ETM_BRANCH_CALL;
    if (range->last_i_subtype == OCSD_S_INSTR_V8_ERET)
        return ETM_BRANCH_EXCEPTION_RETURN;
    return range->last_i_subtype == OCSD_S_INSTR_NONE ? ETM_BRANCH_JUMP : ETM_BRANCH_RETURN;
}

static struct etm_element range_of(const ocsd_generic_trace_elem *range)
{
    return (struct etm_element){
        .kind = range->elem_type == OCSD_GEN_TRC_ELEM_INSTR_RANGE ? ETM_RANGE : ETM_UNKNOWN_PATH,
        .address = range->st_addr,
        .end = range->en_addr,
        .instructions = range->num_instr_range,
        .isa = range->isa == ocsd_isa_aarch64 ? ETM_ISA_A64
               : range->isa == ocsd_isa_arm   ? ETM_ISA_A32
                                              : ETM_ISA_T32,
        .branch = branch_of(range),
        .last_size = range->last_instr_sz,
        .is_indirect = range->last_i_type == OCSD_INSTR_BR_INDIRECT,
        .is_conditional = range->last_instr_cond};
}

/*
 * A kernel at EL2 keeps the thread in CONTEXTIDR_EL2, which the trace has in the place of a VMID.
 */
static uint32_t thread_of(const struct etm_source *source, const ocsd_pe_context *context)
{
    enum { CONFIG_VMID = 7, CONFIG_VMID_IS_CONTEXTID = 15 };

    if (source->protocol < ETM_PROTOCOL_ETM4)
        return 0;
    if ((source->control & bit(CONFIG_VMID)) && (source->control & bit(CONFIG_VMID_IS_CONTEXTID)))
        return context->vmid_valid ? context->vmid : 0;
    return context->ctxt_id_valid ? context->context_id : 0;
}

/* Returns false for an element that tells nothing about the flow. */
static bool translate(const struct etm_source *source, const ocsd_generic_trace_elem *from,
                      struct etm_element *to)
{
    const uint32_t svc = source->protocol < ETM_PROTOCOL_ETM4 ? 10 : 2;

    switch (from->elem_type) {
    case OCSD_GEN_TRC_ELEM_INSTR_RANGE:
    case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
        *to = range_of(from);
        return true;
    case OCSD_GEN_TRC_ELEM_ADDR_UNKNOWN:
        to->kind = ETM_UNKNOWN_PATH;
        return true;
    case OCSD_GEN_TRC_ELEM_ADDR_NACC:
        *to = (struct etm_element){ETM_NO_CODE, .address = from->st_addr};
        return true;
    case OCSD_GEN_TRC_ELEM_EXCEPTION:
        *to = (struct etm_element){from->exception_number == svc ? ETM_SYSCALL : ETM_INTERRUPT,
                                   .address = from->excep_ret_addr ? from->en_addr : 0};
        return true;
    case OCSD_GEN_TRC_ELEM_EXCEPTION_RET:
        to->kind = ETM_EXCEPTION_RETURN;
        return true;
    case OCSD_GEN_TRC_ELEM_MEMTRANS:
        to->kind = ETM_ABORT;
        return from->mem_trans == OCSD_MEM_TRANS_FAIL;
    case OCSD_GEN_TRC_ELEM_TRACE_ON:
        to->kind = from->trace_on_reason == TRACE_ON_OVERFLOW ? ETM_OVERFLOW : ETM_TRACE_ON;
        return true;
    case OCSD_GEN_TRC_ELEM_NO_SYNC:
    case OCSD_GEN_TRC_ELEM_EO_TRACE:
        to->kind = from->unsync_eot_info == UNSYNC_OVERFLOW ? ETM_OVERFLOW : ETM_BAD_PACKET;
        return to->kind == ETM_OVERFLOW || from->unsync_eot_info == UNSYNC_BAD_PACKET;
    case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
        *to = (struct etm_element){ETM_CONTEXT, .value = thread_of(source, &from->context)};
        return true;
    default:
        *to = (struct etm_element){ETM_TIMESTAMP, .value = from->timestamp};
        return from->elem_type == OCSD_GEN_TRC_ELEM_TIMESTAMP;
    }
}

static ocsd_datapath_resp_t take_element(const void *context, ocsd_trc_index_t index,
                                         uint8_t trace_id, const ocsd_generic_trace_elem *generic)
{
    const struct opencsd_follower *follower = context;
    struct etm_element element = {0};

    (void)index, (void)trace_id;
    if (translate(follower->source, generic, &element))
        follower->output.element(follower->output.context, &element);
    return OCSD_RESP_CONT;
}

/* OpenCSD caches what it reads. Only its ETMv4 decoder drops the cache when the process changes. */
static uint32_t read_code(const void *context, ocsd_vaddr_t address, ocsd_mem_space_acc_t space,
                          uint32_t size, uint8_t *bytes)
{
    const struct opencsd_follower *follower = context;

    (void)space;
    if (follower->source->protocol < ETM_PROTOCOL_ETM4)
        size = MIN(size, sizeof(uint32_t));
    return follower->output.read_code
               ? follower->output.read_code(follower->output.context, address, bytes, size)
               : 0;
}

/* The elements beyond the depth of speculation are committed at once. */
static void add_elements(struct packet_check *check, unsigned count, bool needs_address)
{
    check->uncommitted = MIN(check->uncommitted + count, check->depth_limit);
    check->needs_address = check->needs_address << count | needs_address;
}

/* False if there are not so many. */
static bool drop_elements(struct packet_check *check, uint32_t count)
{
    return !__builtin_sub_overflow(check->uncommitted, count, &check->uncommitted);
}

/* A misprediction is about the newest atom, and discards the addresses that follow that atom. */
static bool check_speculation(struct packet_check *check, const ocsd_etmv4_i_pkt *packet)
{
    const uint32_t cancelled = packet->type == ETM4_PKT_I_MISPREDICT ? 0 : packet->cancel_elements;

    add_elements(check, packet->atom.num, false);
    if (!drop_elements(check, cancelled))
        return false;
    check->needs_address = cancelled < 64 ? ~(~check->needs_address >> cancelled) : UINT64_MAX;
    return packet->type == ETM4_PKT_I_CANCEL_F1 ||
           (check->uncommitted && !(check->needs_address & 1));
}

static bool is_address(unsigned type)
{
    return type >= ETM4_PKT_I_ADDR_CTXT_L_32IS0 && type <= ETM4_PKT_I_ADDR_L_64IS1 &&
           type != ETE_PKT_I_TS_MARKER;
}

static bool check_element(struct packet_check *check, const struct etm_source *source,
                          const ocsd_etmv4_i_pkt *packet)
{
    enum { IDR0_COMMTRANS = 30 };
    const unsigned type = packet->type;

    if (type >= ETM4_PKT_I_CANCEL_F1 && type <= ETM4_PKT_I_CANCEL_F3)
        return check_speculation(check, packet);
    if (type == ETM4_PKT_I_COMMIT)
        return drop_elements(check, packet->commit_elements);
    check->awaits_address =
        type == ETM4_PKT_I_EXCEPT || (type == ETM4_PKT_I_Q && !packet->Q_pkt.addr_present);
    if (type >= ETM4_PKT_I_ATOM_F6 && type <= UINT8_MAX)
        add_elements(check, packet->atom.num, false);
    else if (check->awaits_address || (type >= ETM4_PKT_I_Q && type < ETM4_PKT_I_ATOM_F6) ||
             (type == ETE_PKT_I_TRANS_ST && !(source->idr0 & bit(IDR0_COMMTRANS))))
        add_elements(check, 1, check->awaits_address);
    return true;
}

/* The decoder starts at a Trace Info packet, and does so again after a discard or an overflow. */
static bool is_sound(struct packet_check *check, const struct etm_source *source,
                     const ocsd_etmv4_i_pkt *packet)
{
    const unsigned type = packet->type;

    if (!check->has_started) {
        check->has_started = check->has_sync && type == ETM4_PKT_I_TRACE_INFO;
        check->has_sync |= type == ETM4_PKT_I_ASYNC;
        check->depth_limit = source->idr8 - MIN(packet->curr_spec_depth, source->idr8);
        return true;
    }
    if (type == ETM4_PKT_I_DISCARD || type == ETM4_PKT_I_OVERFLOW) {
        *check = (struct packet_check){0};
        return true;
    }
    if (!check->awaits_address)
        return check_element(check, source, packet);
    check->awaits_address = type == ETM4_PKT_I_IGNORE;
    return check->awaits_address || is_address(type);
}

static ocsd_datapath_resp_t check_packet(const void *context, ocsd_datapath_op_t operation,
                                         ocsd_trc_index_t index, const void *packet)
{
    struct opencsd_follower *follower = (struct opencsd_follower *)context;

    (void)index;
    return operation != OCSD_OP_DATA || is_sound(&follower->check, follower->source, packet)
               ? OCSD_RESP_CONT
               : OCSD_RESP_FATAL_INVALID_DATA;
}

/* Without the flag to halt, the decoder would reset itself while it still uses its elements. */
static bool set_up(struct opencsd_follower *follower)
{
    const struct etm_source *source = follower->source;
    union opencsd_config config = opencsd_config_for(source, source->trace_id);
    unsigned char handle;

    if (source->protocol >= ETM_PROTOCOL_ETM4) {
        follower->checker = library.ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0);
        if (!follower->checker ||
            library.ocsd_dt_create_decoder(follower->checker, etm_protocol_name(ETM_PROTOCOL_ETM4),
                                           OCSD_CREATE_FLG_PACKET_PROC, &config, &handle) ||
            library.ocsd_dt_attach_packet_callback(follower->checker, handle,
                                                   OCSD_C_API_CB_PKT_SINK, check_packet, follower))
            return false;
    }
    if (source->protocol == ETM_PROTOCOL_ETE)
        config.ete = (ocsd_ete_cfg){source->idr0,     source->idr1,    source->idr2,
                                    source->idr8,     source->devarch, source->control,
                                    source->trace_id, ARCH_AA64,       profile_CortexA};
    follower->tree = library.ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0);
    return follower->tree &&
           !library.ocsd_dt_create_decoder(
               follower->tree, etm_protocol_name(source->protocol),
               OCSD_CREATE_FLG_FULL_DECODER | OCSD_OPFLG_PKTDEC_HALT_BAD_PKTS, &config, &handle) &&
           !library.ocsd_dt_add_callback_mem_acc(follower->tree, 0, UINT64_MAX, OCSD_MEM_SPACE_ANY,
                                                 read_code, follower) &&
           !library.ocsd_dt_set_gen_elem_outfn(follower->tree, take_element, follower);
}

struct opencsd_follower *opencsd_follower_create(const struct etm_source *source,
                                                 struct etm_element_output output)
{
    struct opencsd_follower *follower = xcalloc(1, sizeof *follower);

    *follower = (struct opencsd_follower){source, .output = output};
    pthread_mutex_lock(&opencsd_lock);
    if (!set_up(follower)) {
        library.ocsd_destroy_dcd_tree(follower->tree);
        follower->tree = NULL;
    }
    pthread_mutex_unlock(&opencsd_lock);
    return follower;
}

void opencsd_follower_destroy(struct opencsd_follower *follower)
{
    if (!follower)
        return;
    pthread_mutex_lock(&opencsd_lock);
    library.ocsd_destroy_dcd_tree(follower->tree);
    library.ocsd_destroy_dcd_tree(follower->checker);
    pthread_mutex_unlock(&opencsd_lock);
    free(follower);
}

static void reset(struct opencsd_follower *follower)
{
    follower->check = (struct packet_check){0};
    library.ocsd_dt_process_data(follower->tree, OCSD_OP_RESET, 0, 0, NULL, NULL);
    if (follower->checker)
        library.ocsd_dt_process_data(follower->checker, OCSD_OP_RESET, 0, 0, NULL, NULL);
}

/* After an error, `size` counts the bytes up to the end of the packet that caused it. */
static bool process(dcd_tree_handle_t tree, const uint8_t *bytes, uint32_t *size)
{
    const uint32_t given = *size;

    return !given || (!OCSD_DATA_RESP_IS_FATAL(library.ocsd_dt_process_data(tree, OCSD_OP_DATA, 0,
                                                                            given, bytes, size)) &&
                      *size == given);
}

void opencsd_follower_feed(struct opencsd_follower *follower, const uint8_t *bytes, uint32_t size)
{
    while (size) {
        uint32_t checked = size;
        const bool is_checked = !follower->checker || process(follower->checker, bytes, &checked);
        uint32_t done = is_checked ? size : MAX(checked, 1) - 1;

        if (follower->tree && process(follower->tree, bytes, &done) && is_checked)
            return;
        follower->output.element(follower->output.context,
                                 &(struct etm_element){.kind = ETM_BAD_PACKET});
        if (!follower->tree)
            return;
        reset(follower);
        done = MIN(MAX(done, 1), size);
        bytes += done;
        size -= done;
    }
}

void opencsd_follower_finish(struct opencsd_follower *follower)
{
    if (follower->tree) {
        library.ocsd_dt_process_data(follower->tree, OCSD_OP_EOT, 0, 0, NULL, NULL);
        reset(follower);
    }
}
