/*
 * When Linux's Intel PT driver refuses a config, for the validator's unit test.
 * It uses literal bit positions and nothing of auxcap's, so that it can catch auxcap's mistakes.
 */
#pragma once

struct pt_cpu {
    unsigned long long psb_cyc, mtc, ptwrite, power_event_trace, event_trace, tnt_disable;
    unsigned long long mtc_periods, cycle_thresholds, psb_periods;
    int is_broadwell;
};

static inline int pt_driver_refuses(const struct pt_cpu *cpu, unsigned long long config)
{
    const int pt = config & 1, cyc = config >> 1 & 1, pwr_evt = config >> 4 & 1;
    const int fup_on_ptw = config >> 5 & 1, mtc = config >> 9 & 1, ptw = config >> 12 & 1;
    const int branch = config >> 13 & 1, event = config >> 31 & 1, notnt = config >> 55 & 1;
    const int mtc_period = config >> 14 & 15, cyc_thresh = config >> 19 & 15;
    const int psb_period = config >> 24 & 15;
    const int refusals[] = {
        (config & ~0x008000008f7bfe33ULL) != 0,
        !cpu->psb_cyc && (cyc || cyc_thresh || psb_period),
        psb_period && !(cpu->psb_periods >> psb_period & 1),
        cyc_thresh && !(cpu->cycle_thresholds >> cyc_thresh & 1),
        (mtc || mtc_period) && !(cpu->mtc && (cpu->mtc_periods >> mtc_period & 1)),
        pwr_evt && !cpu->power_event_trace,
        event && !cpu->event_trace,
        notnt && !cpu->tnt_disable,
        (ptw || fup_on_ptw) && !cpu->ptwrite,
        fup_on_ptw && !ptw,
        pt && !branch && cpu->is_broadwell,
        !pt && branch,
    };
    int refused = 0;

    for (unsigned int i = 0; i < sizeof refusals / sizeof refusals[0]; i++)
        refused |= refusals[i];
    return refused;
}
