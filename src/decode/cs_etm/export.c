/* Writes the .ini files of an OpenCSD snapshot: a core and a trace source for each CPU. */
#include "src/decode/cs_etm/export.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <inttypes.h>
#include <stdio.h>

/* A section of an .ini file, which is written to memory. */
struct section {
    FILE *lines;
    char *text;
    size_t size;
};

enum { DEVICES, BUFFER_NAMES, BUFFERS, FEEDS, CORES, SECTION_COUNT };

struct snapshot {
    struct section sections[SECTION_COUNT];
    size_t device_count;
    struct tool_setup *setup;
};

static char *registers_text(const struct etm_source *source, unsigned id)
{
    if (source->protocol == ETM_PROTOCOL_ETM3 || source->protocol == ETM_PROTOCOL_PTM)
        return xasprintf("ETMCR=%#x\nETMCCER=%#x\nETMIDR=%#x\nETMTRACEIDR=%#x\n", source->control,
                         source->ccer, source->idr, id);
    return xasprintf("TRCCONFIGR=%#x\nTRCTRACEIDR=%#x\nTRCDEVARCH=%#x\n"
                     "TRCIDR0=%#x\nTRCIDR1=%#x\nTRCIDR2=%#x\nTRCIDR8=%#x\n",
                     source->control, id, source->devarch, source->idr0, source->idr1, source->idr2,
                     source->idr8);
}

static void add_device(struct snapshot *snapshot, const char *name, const char *class,
                       const char *type, const char *registers)
{
    fprintf(snapshot->sections[DEVICES].lines, "device%zu=%s.ini\n", snapshot->device_count++,
            name);
    *array_push(&snapshot->setup->files) = (struct setup_file){
        xasprintf("%s.ini", name), xasprintf("[device]\nname=%s\nclass=%s\ntype=%s\n\n[regs]\n%s",
                                             name, class, type, registers)};
}

/* In a snapshot a source feeds only one buffer, so each buffer gets its own copy of the CPU. */
static void add_source(struct snapshot *snapshot, const struct raw_file *buffer,
                       const struct etm_source *source, unsigned id)
{
    static const char *const types[ETM_PROTOCOL_COUNT] = {"ETM3", "PTM1", "ETM4", "ETE"};
    const int stem = (int)strcspn(buffer->name, ".");
    AUTO_FREE char *core = xasprintf("%.*s-core%" PRId32, stem, buffer->name, source->cpu);
    AUTO_FREE char *tracer = xasprintf("%.*s-tracer%" PRId32, stem, buffer->name, source->cpu);
    AUTO_FREE char *registers = registers_text(source, id);
    const char *arch = source->protocol < ETM_PROTOCOL_ETM4 ? "ARMv7-A"
                       : source->protocol == ETM_PROTOCOL_ETM4 && bits(source->idr1, 7, 4) < 4
                           ? "ARMv8-A"
                           : "ARM-AA64";

    add_device(snapshot, core, "core", arch, "");
    add_device(snapshot, tracer, "trace_source", types[source->protocol], registers);
    fprintf(snapshot->sections[FEEDS].lines, "%s=%s\n", tracer, buffer->name);
    fprintf(snapshot->sections[CORES].lines, "%s=%s\n", core, tracer);
}

static void add_buffer(struct snapshot *snapshot, const struct raw_file *buffer, size_t number)
{
    fprintf(snapshot->sections[BUFFER_NAMES].lines, "%sbuffer%zu", number ? "," : "", number);
    fprintf(snapshot->sections[BUFFERS].lines, "[buffer%zu]\nname=%s\nfile=%s\nformat=%s\n\n",
            number, buffer->name, buffer->name, buffer->raw ? "source_data" : "coresight");
}

static void add_indexes(struct snapshot *snapshot)
{
    struct section *sections = snapshot->sections;

    for (size_t i = 0; i < SECTION_COUNT; i++)
        fclose(sections[i].lines);
    *array_push(&snapshot->setup->files) = (struct setup_file){
        xstrdup("snapshot.ini"),
        xasprintf("[snapshot]\nversion=1.0\n\n[device_list]\n%s\n[trace]\nmetadata=trace.ini\n",
                  sections[DEVICES].text)};
    *array_push(&snapshot->setup->files) = (struct setup_file){
        xstrdup("trace.ini"),
        xasprintf("[trace_buffers]\nbuffers=%s\n\n%s[source_buffers]\n%s\n[core_trace_sources]\n%s",
                  sections[BUFFER_NAMES].text, sections[BUFFERS].text, sections[FEEDS].text,
                  sections[CORES].text)};
    for (size_t i = 0; i < SECTION_COUNT; i++)
        free(sections[i].text);
}

void etm_export_snapshot(const etm_source_list *sources, const struct trace_id_map *maps,
                         const raw_file_list *raw_files, struct tool_setup *setup)
{
    struct snapshot snapshot = {.setup = setup};

    for (size_t i = 0; i < SECTION_COUNT; i++) {
        struct section *section = &snapshot.sections[i];

        section->lines = open_memstream(&section->text, &section->size);
        if (!section->lines)
            abort();
    }
    array_each (buffer, raw_files) {
        const struct etm_source *writer = etm_source_of_raw(sources, buffer->cpu);

        add_buffer(&snapshot, buffer, (size_t)(buffer - raw_files->items));
        if (buffer->raw)
            add_source(&snapshot, buffer, writer, writer->trace_id);
        for (unsigned id = 0; id < TRACE_ID_LIMIT && !buffer->raw; id++) {
            if (maps[buffer->queue].sources[id])
                add_source(&snapshot, buffer, maps[buffer->queue].sources[id], id);
        }
    }
    add_indexes(&snapshot);
    setup->command =
        xasprintf("trc_pkt_lister -ss_dir . -src_name %s -logstdout", raw_files->items[0].name);
}
