/* A model of Intel's branch trace store. Its branches go from rising addresses. */
#include "fake_trace.h"

#include <asm/intel_ds.h>
#include <linux/module.h>

static struct bts_cpu {
    struct debug_store *store; /* NULL while BTS is off */
    bool interrupts;           /* BTINT; without it the buffer is circular */
} cpus[GUEST_CPUS];

static void (*pmi_handler)(void);

void bts_model_enable(struct debug_store *store, bool interrupts)
{
    cpus[smp_processor_id()] = (struct bts_cpu){store, interrupts};
}
EXPORT_SYMBOL_GPL(bts_model_enable);

void bts_model_disable(void)
{
    cpus[smp_processor_id()].store = NULL;
}
EXPORT_SYMBOL_GPL(bts_model_disable);

void bts_model_connect(void (*handler)(void))
{
    pmi_handler = handler;
}
EXPORT_SYMBOL_GPL(bts_model_connect);

static bool step(struct tracer *tracer, size_t limit)
{
    const struct bts_cpu *bts = &cpus[smp_processor_id()];
    struct debug_store *store = bts->store;
    const u64 number = tracer->stream->sequence;
    const u64 record[] = {0x400000 + number, 0x500000, number % 2 << 4};

    (void)limit;
    if (!store)
        return false;
    if (store->bts_index + sizeof record > store->bts_absolute_maximum) {
        if (bts->interrupts)
            return false;
        store->bts_index = store->bts_buffer_base;
    }
    memcpy((void *)store->bts_index, record, sizeof record); // NOLINT(*-int-to-ptr)
    store->bts_index += sizeof record;
    tracer->stream->sequence++;
    tracer_count(tracer, sizeof record);
    if (store->bts_index >= store->bts_interrupt_threshold)
        pmi_handler();
    return true;
}

struct model bts_model = {.name = "intel_bts", .step = step};
