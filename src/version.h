/* The version of the program. The Makefile reads it from here. */
#pragma once

#define AUXCAP_VERSION "0.2.0"
