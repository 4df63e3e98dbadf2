/* A model of SPE's profiling buffer. Its samples have rising instruction addresses. */
#include "arm64.h"

#include <linux/platform_device.h>
#include <linux/timex.h>

enum { RECORD_LIMIT = 64 };

static void add_packet(struct stream *stream, u8 header, u64 payload)
{
    unit_add(stream, &header, 1);
    unit_add_le(stream, payload, 1 << (header >> 4 & 3));
}

static void produce(struct stream *stream)
{
    add_packet(stream, 0xb0, BIT_ULL(63) | stream->sequence++); /* PC */
    add_packet(stream, 0x49, 0);                                /* a load */
    add_packet(stream, 0x52, 0x1e);                             /* that missed in L1 */
    add_packet(stream, 0x98, 42);                               /* total latency */
    add_packet(stream, 0xb2, 0xffff12345678);                   /* VA */
    if (*arm_sysreg(SYS_PMSCR_EL1) & PMSCR_EL1_TS)
        add_packet(stream, 0x71, get_cycles());
    else
        unit_add(stream, "\x01", 1); /* END */
}

static bool is_profiling(void)
{
    return (*arm_sysreg(SYS_PMSCR_EL1) & (PMSCR_EL1_E0SPE | PMSCR_EL1_E1SPE)) &&
           (*arm_sysreg(SYS_PMBLIMITR_EL1) & PMBLIMITR_EL1_E) &&
           !(*arm_sysreg(SYS_PMBSR_EL1) & PMBSR_EL1_S);
}

static bool step(struct tracer *tracer, size_t limit)
{
    struct stream *stream = tracer->stream;
    u64 *pointer = arm_sysreg(SYS_PMBPTR_EL1), *status = arm_sysreg(SYS_PMBSR_EL1);
    const size_t room = (*arm_sysreg(SYS_PMBLIMITR_EL1) & PAGE_MASK) - *pointer;
    size_t size;

    (void)limit;
    if (!is_profiling() || !room)
        return false;
    produce(stream);
    size = min(stream->unit_size, room);
    memcpy((void *)*pointer, stream->unit, size); // NOLINT(*-int-to-ptr)
    *pointer += size;
    tracer_count(tracer, size);

    if (settings.collisions)
        *status |= PMBSR_EL1_COLL;
    if (size < stream->unit_size)
        *status |= PMBSR_EL1_DL;
    if (room - size < (settings.split ? 1 : RECORD_LIMIT)) {
        *status |= PMBSR_EL1_S | PMBSR_EL1_BUF_BSC_FULL;
        arm_raise_irq(IRQ_SPE_0 + smp_processor_id());
    }
    return true;
}

static int add_devices(void)
{
    int error = 0;

    for (int irq = IRQ_SPE_0; irq <= IRQ_SPE_1 && !error; irq++)
        error = PTR_ERR_OR_ZERO(platform_device_register_simple("arm,spe-v1", irq, NULL, 0));
    return error;
}

struct model spe_model = {.name = "arm_spe", .init = add_devices, .step = step};
