/*
 * The guest's CoreSight devices and their connections, in place of a device tree. Both tracers feed
 * a funnel, then tmc_etf0, then tmc_etr0. settings.framed adds TRBEs, or moves CPU 1 to tmc_etr1.
 */
#include "arm64.h"

#include <linux/coresight.h>
#include <linux/dma-mapping.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/property.h>

/* A TMC's index is its tmc_id. */
enum { FUNNEL = TMC_COUNT, TRBE, ETM_0, ETM_1, DEVICE_COUNT, NOWHERE = -1 };

static struct component {
    const char *driver;
    int number;
    int feeds;
    int port; /* of the device that it feeds */
    struct software_node node;
    struct platform_device *device;
} components[DEVICE_COUNT] = {
    [TMC_ETF] = {"coresight-tmc-platform", TMC_ETF, TMC_ETR_0},
    [TMC_ETR_0] = {"coresight-tmc-platform", TMC_ETR_0, NOWHERE},
    [TMC_ETR_1] = {"coresight-tmc-platform", TMC_ETR_1, NOWHERE},
    [FUNNEL] = {"coresight-funnel", 0, TMC_ETF},
    [TRBE] = {"arm,trbe", IRQ_TRBE, NOWHERE},
    [ETM_0] = {"coresight-etm4x", 0, FUNNEL, 0},
    [ETM_1] = {"coresight-etm4x", 1, FUNNEL, 1},
};

static unsigned int built_for;

enum tmc_id topology_tmc_id(const struct device *device)
{
    return to_platform_device(device)->id;
}

int coresight_model_cpu(struct device *device)
{
    return to_platform_device(device)->id;
}
EXPORT_SYMBOL_GPL(coresight_model_cpu);

struct coresight_platform_data *coresight_model_connections(struct device *device)
{
    const gfp_t flags = GFP_KERNEL | __GFP_NOFAIL;
    const struct component *component =
        container_of(to_software_node(dev_fwnode(device)), struct component, node);
    const bool has_own_etr = component == &components[ETM_1] && built_for == DEFAULT_TO_OWN_ETR;
    struct coresight_platform_data *data = devm_kzalloc(device, sizeof *data, flags);

    if (component->feeds == NOWHERE)
        return data;
    data->nr_outconns = 1;
    data->out_conns = devm_kzalloc(device, sizeof *data->out_conns, flags);
    data->out_conns[0] = devm_kzalloc(device, sizeof *data->out_conns[0], flags);
    data->out_conns[0]->dest_port = has_own_etr ? 0 : component->port;
    data->out_conns[0]->dest_fwnode = fwnode_handle_get(
        software_node_fwnode(&components[has_own_etr ? TMC_ETR_1 : component->feeds].node));
    return data;
}
EXPORT_SYMBOL_GPL(coresight_model_connections);

static int add_devices(void)
{
    built_for = settings.framed;
    for (int i = 0; i < DEVICE_COUNT; i++) {
        struct component *component = &components[i];

        if ((i == TRBE && built_for != DEFAULT_TO_TRBE) ||
            (i == TMC_ETR_1 && built_for != DEFAULT_TO_OWN_ETR))
            continue;
        component->device = platform_device_register_full(
            &(struct platform_device_info){.name = component->driver,
                                           .id = component->number,
                                           .fwnode = software_node_fwnode(&component->node),
                                           .dma_mask = DMA_BIT_MASK(32)});
        if (IS_ERR(component->device))
            return (int)PTR_ERR(component->device);
    }
    return 0;
}

int topology_build(void)
{
    int error = 0;

    for (int i = 0; i < DEVICE_COUNT && !error; i++)
        error = software_node_register(&components[i].node);
    return error ?: add_devices();
}

static void remove_device(struct platform_device *device)
{
    if (!device)
        return;
    platform_device_del(device);
    /* The drivers leave memory of their own here, which the last put would free a second time. */
    device->dev.platform_data = NULL;
    platform_device_put(device);
}

void topology_update(void)
{
    if (built_for == settings.framed)
        return;
    /* The driver frees a closed event's path in a work item. */
    __flush_workqueue(system_wq);
    for (int i = DEVICE_COUNT - 1; i >= 0; i--)
        remove_device(xchg(&components[i].device, NULL));
    WARN_ON(add_devices());
}
