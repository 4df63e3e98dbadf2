/*
 * A model of two HiSilicon PTT devices, which QEMU's pci-testdev stands in for. Their entries have
 * rising numbers in the last header word.
 */
#include "fake_trace.h"

#include <linux/module.h>
#include <linux/pci.h>

/* Registers, by word. */
enum {
    BUFFER_SIZE = 0x800 / 4,
    BUFFER_ADDRESSES = 0x810 / 4,
    CONTROL = 0x850 / 4,
    INTERRUPT_STATUS = 0x890 / 4,
    WRITE_STATUS = 0x8a0 / 4, /* the offset, and from bit 28 the buffer */
    IDLE = 0x8b0 / 4,
    DEVICE_RANGE = 0xfe0 / 4,
    LOCATION = 0xfe8 / 4,
};

enum {
    ENABLE = 1 << 0,
    RESET = 1 << 1,
    FORMAT_8DW = 1 << 14,
    BUFFERS = 4,
};

/* guest.py puts a root port in each range. The PMUs are hisi_ptt0_2 and hisi_ptt2_0. */
static struct ptt {
    u32 registers[1024];
    irq_handler_t handler;
    void *context;
} devices[] = {
    {.registers = {[IDLE] = 1, [DEVICE_RANGE] = 0x00ff0000, [LOCATION] = 2}},
    {.registers = {[IDLE] = 1, [DEVICE_RANGE] = 0x80ff8000, [LOCATION] = 2 << 16}},
};

static struct ptt *started[GUEST_CPUS];

static struct ptt *ptt_of(const struct pci_dev *device)
{
    return &devices[PCI_SLOT(device->devfn) % ARRAY_SIZE(devices)];
}

void *ptt_model_registers(struct pci_dev *device)
{
    /* The driver takes its CPUs from the device's node. */
    set_dev_node(&device->dev, 0);
    return ptt_of(device)->registers;
}
EXPORT_SYMBOL_GPL(ptt_model_registers);

void ptt_model_connect(struct pci_dev *device, irq_handler_t handler, void *context)
{
    ptt_of(device)->handler = handler;
    ptt_of(device)->context = context;
}
EXPORT_SYMBOL_GPL(ptt_model_connect);

u32 ptt_model_read(const void *address)
{
    return READ_ONCE(*(const u32 *)address);
}
EXPORT_SYMBOL_GPL(ptt_model_read);

void ptt_model_write(u32 value, void *address)
{
    struct ptt *ptt = &devices[address >= (void *)&devices[1]];
    const long index = (u32 *)address - ptt->registers;

    ptt->registers[index] = index == INTERRUPT_STATUS ? ptt->registers[index] & ~value : value;
    if (index != CONTROL)
        return;
    ptt->registers[IDLE] = !(value & ENABLE);
    if (value & RESET)
        ptt->registers[WRITE_STATUS] = 0;
    if (value & ENABLE)
        started[smp_processor_id()] = ptt;
}
EXPORT_SYMBOL_GPL(ptt_model_write);

static void produce(struct stream *stream, bool is_8dw)
{
    const u32 number = (u32)stream->sequence++;
    const u32 short_entry[] = {0x94208768, 0x40, 0, number};
    const u32 long_entry[] = {0xffffffff, 0, 0x4a000010, 0x40, 0, number, 0, 0x768};

    if (is_8dw)
        unit_add(stream, long_entry, sizeof long_entry);
    else
        unit_add(stream, short_entry, sizeof short_entry);
}

static void write_entry(struct tracer *tracer, struct ptt *ptt)
{
    const struct stream *stream = tracer->stream;
    u32 *registers = ptt->registers;
    const u32 buffer = registers[WRITE_STATUS] >> 28, offset = registers[WRITE_STATUS] % BIT(28);
    const u32 *address = &registers[BUFFER_ADDRESSES + 2 * buffer];

    memcpy(phys_to_virt(((u64)address[1] << 32 | address[0]) + offset), stream->unit,
           stream->unit_size);
    tracer_count(tracer, stream->unit_size);
    registers[WRITE_STATUS] += stream->unit_size;
    if (offset + stream->unit_size == registers[BUFFER_SIZE]) {
        registers[WRITE_STATUS] = (buffer + 1) % BUFFERS << 28;
        registers[INTERRUPT_STATUS] |= BIT(buffer);
        ptt->handler(0, ptt->context);
    }
}

static bool step(struct tracer *tracer, size_t limit)
{
    struct ptt *ptt = started[smp_processor_id()];

    (void)limit;
    if (!ptt || !(ptt->registers[CONTROL] & ENABLE))
        return false;
    produce(tracer->stream, ptt->registers[CONTROL] & FORMAT_8DW);
    write_entry(tracer, ptt);
    return true;
}

struct model ptt_model = {.name = "hisi_ptt", .step = step};
