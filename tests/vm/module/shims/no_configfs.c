/* CoreSight's configurations without their files in configfs, which the guest does not have. */
#include <drivers/hwtracing/coresight/coresight-syscfg-configfs.h>

// NOLINTBEGIN(misc-unused-parameters)
int cscfg_configfs_init(struct cscfg_manager *cscfg_mgr)
{
    return 0;
}

void cscfg_configfs_release(struct cscfg_manager *cscfg_mgr)
{
}

int cscfg_configfs_add_config(struct cscfg_config_desc *config_desc)
{
    return 0;
}

int cscfg_configfs_add_feature(struct cscfg_feature_desc *feat_desc)
{
    return 0;
}

void cscfg_configfs_del_config(struct cscfg_config_desc *config_desc)
{
}

void cscfg_configfs_del_feature(struct cscfg_feature_desc *feat_desc)
{
}
// NOLINTEND(misc-unused-parameters)
