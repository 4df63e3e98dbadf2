/* Builds and frees lists of findings. */
#include "src/report/summary/findings.h"

void findings_add(finding_list *findings, const char *kind, uint64_t count, char *text,
                  const char *remedy)
{
    struct finding *finding = array_push(findings);

    *finding = (struct finding){.kind = kind, .count = count};
    finding->text = text;
    finding->remedy = remedy ? xstrdup(remedy) : NULL;
}

void finding_free(struct finding *finding)
{
    free(finding->text);
    free(finding->remedy);
}

void findings_free(finding_list *findings)
{
    array_each (finding, findings)
        finding_free(finding);
    free(findings->items);
}
