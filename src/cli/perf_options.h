/* The options of perf record that auxcap does not have. */
#pragma once

/*
 * What to do instead of `option`, such as "-b" or "--branch-any"; NULL unless perf record has it.
 */
const char *perf_option_alternative(const char *option);
