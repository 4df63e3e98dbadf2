/* Linux's HiSilicon PTT driver, bound to QEMU's pci-testdev and using the model's registers. */
#include <linux/dma-mapping.h>
#include <linux/iommu.h>
#include <linux/iopoll.h>
#include <linux/pci.h>

#include "perf.h"

#undef PCI_DEVICE
#define PCI_DEVICE(real_vendor, real_device) PCI_VDEVICE(REDHAT, 0x0005)

#undef readl
#undef writel
#define readl ptt_model_read
#define writel ptt_model_write
#define pcim_iomap_regions(...) 0
#define pcim_iomap_table(device) ((void *[]){[2] = ptt_model_registers(device)})

#define pci_alloc_irq_vectors(...) 1
#define pci_irq_vector(...) 0
#define irq_set_affinity(...) 0
#define devm_request_irq(device, irq, handler, flags, name, context) \
    (ptt_model_connect(to_pci_dev(device), handler, context), 0)

#include <drivers/hwtracing/ptt/hisi_ptt.c> // NOLINT(bugprone-suspicious-include)
