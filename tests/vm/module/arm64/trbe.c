/* A model of TRBE in fill mode: raw trace goes to memory, and the limit raises an interrupt. */
#include "arm64.h"

enum { IGNORE_PACKET = 0x70, BUFFER_FILLED = 1 };

bool trbe_is_collecting(void)
{
    return (*arm_sysreg(SYS_TRBLIMITR_EL1) & TRBLIMITR_EL1_E) &&
           !(*arm_sysreg(SYS_TRBSR_EL1) & TRBSR_EL1_S);
}

/* Hardware cuts the packet at the limit. So that the numbers stay whole, only `split` does here. */
void trbe_write(struct tracer *tracer)
{
    struct stream *stream = tracer->stream;
    u64 *pointer = arm_sysreg(SYS_TRBPTR_EL1);
    const size_t room = (*arm_sysreg(SYS_TRBLIMITR_EL1) & PAGE_MASK) - *pointer;
    const size_t size = min(stream->unit_size, room);

    if (size < stream->unit_size && !settings.split) {
        memset(stream->unit, IGNORE_PACKET, size);
        stream->sequence--;
    }
    memcpy((void *)*pointer, stream->unit, size); // NOLINT(*-int-to-ptr)
    *pointer += size;
    tracer_count(tracer, size);
    if (size == room) {
        *pointer = *arm_sysreg(SYS_TRBBASER_EL1);
        *arm_sysreg(SYS_TRBSR_EL1) = TRBSR_EL1_S | TRBSR_EL1_WRAP | TRBSR_EL1_IRQ | BUFFER_FILLED;
        arm_raise_irq(IRQ_TRBE);
    }
}
