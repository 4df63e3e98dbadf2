/* What the two files that call OpenCSD share. */
#pragma once

#include "src/decode/cs_etm/metadata.h"

#include <opencsd/c_api/opencsd_c_api.h>
#include <pthread.h>

/* OpenCSD has a global list of decode trees, and a global buffer for formatting numbers. */
extern pthread_mutex_t opencsd_lock;

union opencsd_config {
    ocsd_etmv3_cfg etm3; /* PTM's configuration has the same layout */
    ocsd_etmv4_cfg etm4;
    ocsd_ete_cfg ete;
};

/* For a packet processor. ETE gets a configuration for the processor of ETMv4. */
union opencsd_config opencsd_config_for(const struct etm_source *source, uint8_t id);

bool opencsd_load_follower(const char *file);
