/* For the table in options.c: each reads a value into its field, and is false if it is no such. */
#pragma once

#include "config/options.h"

bool parse_flag(const char *text, struct place place, void *field);
bool parse_scope(const char *text, struct place place, void *field);
bool parse_all_user(const char *text, struct place place, void *field);
bool parse_all_kernel(const char *text, struct place place, void *field);
bool parse_byte_size(const char *text, struct place place, void *field);
bool parse_mmap_pages(const char *text, struct place place, void *all_options);
bool parse_period(const char *text, struct place place, void *all_options);
bool parse_frequency(const char *text, struct place place, void *all_options);
bool parse_dump(const char *text, struct place place, void *field);
bool parse_duration(const char *text, struct place place, void *field);
bool parse_latency(const char *text, struct place place, void *field);
bool parse_delay(const char *text, struct place place, void *field);
bool parse_descriptor(const char *text, struct place place, void *field);
bool parse_sized_flag(const char *text, struct place place, void *field);
bool parse_snapshot(const char *text, struct place place, void *field);
bool parse_mode(const char *text, struct place place, void *field);
bool parse_text(const char *text, struct place place, void *field);
bool parse_list(const char *text, struct place place, void *field);
bool parse_cpus(const char *text, struct place place, void *field);
