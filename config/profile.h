/* Profiles: INI files that hold a request. */
#pragma once

#include "config/request.h"

/* `name` is as after -p. False if the profile cannot be read at all. */
bool request_add_profile(struct request *request, const char *name, struct problems *problems);

/* The same, from text, which it modifies. `path` must outlive the request. */
void request_add_profile_text(struct request *request, char *text, const char *path,
                              struct problems *problems);
