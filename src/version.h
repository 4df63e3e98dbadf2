#pragma once

#define AUXCAP_VERSION "0.1.0"
