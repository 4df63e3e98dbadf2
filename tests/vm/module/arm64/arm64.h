/* What the models of Arm's trace hardware share. */
#pragma once

#include "fake_trace.h"

/* Each CPU is another kind of core, so each has an SPE PMU with its own interrupt. */
enum { IRQ_SPE_0, IRQ_SPE_1, IRQ_TRBE, IRQ_COUNT };

enum { CLAIM_SET = 0xfa0, CLAIM_CLEAR = 0xfa4, AUTH_STATUS = 0xfb8 };

/* cpu.c: this CPU's value of a system register that is not the trace unit's. */
u64 *arm_sysreg(u32 id);
void arm_raise_irq(int irq);

/* etm.c: this CPU's trace unit, by the offsets of its memory-mapped form. */
u64 etm_read(u32 offset);
void etm_write(u32 offset, u64 value);
void etm_request_sync(void);

/* trbe.c */
bool trbe_is_collecting(void);
void trbe_write(struct tracer *tracer);

/* tmc.c */
enum tmc_id { TMC_ETF, TMC_ETR_0, TMC_ETR_1, TMC_COUNT };
bool tmc_awaits_flush(const struct stream *stream);
bool tmc_write(struct tracer *tracer, enum tmc_id id, u8 trace_id);

/* topology.c */
enum { DEFAULT_TO_TRBE, DEFAULT_TO_SHARED_ETR, DEFAULT_TO_OWN_ETR }; /* settings.framed */
int topology_build(void);
void topology_update(void);
enum tmc_id topology_tmc_id(const struct device *device);
