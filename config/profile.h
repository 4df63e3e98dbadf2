/* Profiles: INI files that hold a request. */
#pragma once

#include "config/request.h"

/* `name` is the value of -p. Returns false if the profile cannot be read. */
bool request_add_profile(struct request *request, const char *name, struct problems *problems);
