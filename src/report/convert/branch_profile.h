/* Writes one binary's ranges and branches in the text formats that optimizers read. */
#pragma once

#include "src/report/convert/branch_counts.h"
#include "src/util/outbuf.h"

typedef void branch_profile_writer(const struct branch_counts *counts, const struct dso *dso,
                                   struct outbuf *out);

/* For llvm-profgen --unsymbolized-profile. */
branch_profile_writer branch_profile_write_llvm;

/* For create_gcov and create_llvm_prof, with --profiler=text. */
branch_profile_writer branch_profile_write_autofdo;

/* For perf2bolt --pa, and llvm-bolt --pa. */
branch_profile_writer branch_profile_write_bolt;
