/* Profiles: INI files that hold a request. */
#pragma once

#include "config/request.h"

/* False if the file cannot be read at all. `path` must outlive the request. */
bool request_add_profile(struct request *request, const char *path, struct problems *problems);

/* The same, from text, which it modifies. */
void request_add_profile_text(struct request *request, char *text, const char *path,
                              struct problems *problems);
