/* Each filter of settings files. It may write nothing unless some setting carries over. */
#include <assert.h>
#include <stdint.h>

#include "workspace/settings/carry.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    const struct policy_request request = {0};
    for (const struct carry_source *source = carry_sources; source->tool; source++) {
        AUTO(builder_free) struct policy_builder builder = {.request = &request};
        const struct carrier carrier = {&builder, source->tool, "input", NULL};
        AUTO_BUFFER struct buffer out = {0};
        if (!source->filter || !source->filter(&carrier, text, &out))
            continue;
        bool has_carried = false;
        VECTOR_FOR_EACH (setting, &builder.policy.settings) {
            assert(setting->value || setting->reason);
            has_carried |= setting->value != NULL;
        }
        assert(has_carried || !out.length);
    }
    return 0;
}
