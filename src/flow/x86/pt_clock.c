/* Estimates the TSC from Intel PT's timing packets, as Intel's manual describes. */
#include "src/flow/x86/pt_clock.h"

#include "pmu/base/number.h"

enum { TSC_PACKET_BITS = 56, TMA_CTC_BITS = 16, MTC_BITS = 8 };

static uint64_t set_anchor(struct pt_clock *clock, uint64_t tsc)
{
    clock->cycles = 0;
    return clock->anchor = tsc;
}

static uint64_t tsc_ticks(const struct pt_clock *clock, uint64_t ctc_ticks)
{
    const uint64_t denominator = clock->setup.tsc_per_ctc_denominator;

    return ctc_ticks / denominator * clock->setup.tsc_per_ctc_numerator +
           ctc_ticks % denominator * clock->setup.tsc_per_ctc_numerator / denominator;
}

uint64_t pt_clock_tsc(struct pt_clock *clock, uint64_t payload)
{
    /* Of the values with these low bits, the nearest to the reference. */
    const unsigned missing_bits = 64 - TSC_PACKET_BITS;
    const int64_t distance =
        (int64_t)((payload - clock->reference) << missing_bits) >> missing_bits;

    clock->has_ctc = false;
    return set_anchor(clock, clock->reference >> TSC_PACKET_BITS
                                 ? clock->reference + (uint64_t)distance
                                 : payload);
}

void pt_clock_tma(struct pt_clock *clock, uint32_t ctc, uint32_t fast_counter)
{
    clock->has_ctc =
        clock->anchor && clock->setup.tsc_per_ctc_numerator && clock->setup.tsc_per_ctc_denominator;
    if (!clock->has_ctc)
        return;
    clock->is_first_mtc = true;
    clock->last_mtc = (uint8_t)(ctc >> clock->setup.mtc_shift);
    clock->ctc_ticks = 0;
    clock->ctc_base =
        clock->anchor - fast_counter - tsc_ticks(clock, ctc & (bit(clock->setup.mtc_shift) - 1));
}

uint64_t pt_clock_mtc(struct pt_clock *clock, uint8_t payload)
{
    if (!clock->has_ctc)
        return 0;

    /* With a long period, the TMA packet lacks the top bits of what an MTC packet holds. */
    const unsigned known_bits =
        clock->is_first_mtc && clock->setup.mtc_shift + MTC_BITS > TMA_CTC_BITS
            ? TMA_CTC_BITS - clock->setup.mtc_shift
            : MTC_BITS;
    const uint64_t periods = (uint64_t)(payload - clock->last_mtc) & (bit(known_bits) - 1);
    clock->is_first_mtc = false;
    clock->last_mtc = payload;
    clock->ctc_ticks += periods << clock->setup.mtc_shift;
    return set_anchor(clock, clock->ctc_base + tsc_ticks(clock, clock->ctc_ticks));
}

uint64_t pt_clock_cyc(struct pt_clock *clock, uint64_t cycles)
{
    if (!clock->anchor || !clock->core_ratio)
        return 0;
    clock->cycles += cycles;
    return clock->anchor + clock->cycles * clock->setup.nominal_ratio / clock->core_ratio;
}

void pt_clock_cbr(struct pt_clock *clock, uint8_t ratio)
{
    if (clock->cycles)
        set_anchor(clock, pt_clock_cyc(clock, 0));
    clock->core_ratio = ratio;
}

void pt_clock_lose(struct pt_clock *clock)
{
    clock->has_ctc = false;
    set_anchor(clock, 0);
}
