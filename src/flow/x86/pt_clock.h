/* Intel PT's time: TSC packets set it, and MTC and CYC packets move it on. */
#pragma once

#include "src/decode/intel_pt/pt.h"

/* Each function returns the TSC's value after its packet, or 0 if that is not known. */
struct pt_clock {
    struct pt_timing setup;
    uint64_t reference; /* a full TSC value from about the same time, for the top byte */

    uint64_t anchor; /* the TSC at the last TSC, MTC or CBR packet */
    uint64_t cycles; /* since then */
    uint32_t core_ratio;

    bool has_ctc;
    bool is_first_mtc;
    uint8_t last_mtc;
    uint64_t ctc_base;  /* the TSC at the last MTC period's start before the TMA packet */
    uint64_t ctc_ticks; /* of the crystal since then */
};

uint64_t pt_clock_tsc(struct pt_clock *clock, uint64_t payload);
void pt_clock_tma(struct pt_clock *clock, uint32_t ctc, uint32_t fast_counter);
uint64_t pt_clock_mtc(struct pt_clock *clock, uint8_t payload);
uint64_t pt_clock_cyc(struct pt_clock *clock, uint64_t cycles);
void pt_clock_cbr(struct pt_clock *clock, uint8_t ratio);

/* Packets are missing, so MTC and CYC packets mean nothing until the next TSC packet. */
void pt_clock_lose(struct pt_clock *clock);
