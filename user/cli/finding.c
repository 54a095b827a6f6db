#include "cli/finding.h"

#include <stdlib.h>

struct finding *finding_add(finding_list *findings, const char *name, bool is_ok,
                            const char *detail)
{
    struct finding *finding = VECTOR_PUSH(findings);
    *finding = (struct finding){
        .name = name, .is_ok = is_ok, .state = is_ok ? "ok" : "missing", .detail = xstrdup(detail)};
    return finding;
}

bool finding_expect(finding_list *findings, const char *name, bool is_ok, const char *good,
                    const char *bad, const char *fix)
{
    struct finding *finding = finding_add(findings, name, is_ok, is_ok ? good : bad);
    if (!is_ok && fix)
        string_list_add(&finding->fix, fix);
    return is_ok;
}

void finding_list_free(finding_list *findings)
{
    VECTOR_FOR_EACH (finding, findings) {
        free(finding->detail);
        string_list_free(&finding->fix);
    }
    free(findings->items);
}
