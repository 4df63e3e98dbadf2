/*
 * The parsers for the table in options.c. Each stores a value in its field, or returns false if the
 * text is invalid.
 */
#pragma once

#include "config/options.h"

bool option_parse_flag(const char *text, struct source_location location, void *field);
bool option_parse_always_on(const char *text, struct source_location location, void *all_options);
bool option_parse_call_graph(const char *text, struct source_location location, void *field);
bool option_parse_call_chains(const char *text, struct source_location location, void *field);
bool option_parse_clock(const char *text, struct source_location location, void *field);
bool option_parse_scope(const char *text, struct source_location location, void *field);
bool option_parse_all_user(const char *text, struct source_location location, void *field);
bool option_parse_all_kernel(const char *text, struct source_location location, void *field);
bool option_parse_byte_size(const char *text, struct source_location location, void *field);
bool option_parse_mmap_pages(const char *text, struct source_location location, void *all_options);
bool option_parse_period(const char *text, struct source_location location, void *all_options);
bool option_parse_frequency(const char *text, struct source_location location, void *all_options);
bool option_parse_count(const char *text, struct source_location location, void *field);
bool option_parse_dump(const char *text, struct source_location location, void *field);
bool option_parse_duration(const char *text, struct source_location location, void *field);
bool option_parse_latency(const char *text, struct source_location location, void *field);
bool option_parse_delay(const char *text, struct source_location location, void *field);
bool option_parse_descriptor(const char *text, struct source_location location, void *field);
bool option_parse_sized_flag(const char *text, struct source_location location, void *field);
bool option_parse_snapshot(const char *text, struct source_location location, void *field);
bool option_parse_mode(const char *text, struct source_location location, void *field);
bool option_parse_switch_output(const char *text, struct source_location location,
                                void *all_options);
bool option_parse_text(const char *text, struct source_location location, void *field);
bool option_parse_list(const char *text, struct source_location location, void *field);
bool option_parse_cpus(const char *text, struct source_location location, void *field);
