/* The formats of auxcap convert. */
#pragma once

#include "src/cli/flow/job.h"
#include "src/report/convert/branch_profile.h"

struct conversion;

struct convert_format {
    const char *name;
    const char *summary;
    const char *options; /* those of its options that not every format has */
    bool is_binary;

    /* Returns the exit status, which applies if there was no error. */
    int (*write)(const struct flow_job *job, const struct conversion *conversion);
    branch_profile_writer *write_branch_profile;
};

/* It ends with a row that has no name. */
extern const struct convert_format convert_formats[];
