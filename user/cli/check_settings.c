#include "cli/check_settings.h"

#include <string.h>

#include "cli/output.h"

static void print_some(const struct policy *policy, const char *title, bool is_carried)
{
    const char *source = NULL;
    VECTOR_FOR_EACH (setting, &policy->settings) {
        if ((setting->value != NULL) != is_carried)
            continue;
        if (!source)
            printf("\n%s\n", title);
        if (!source || strcmp(source, setting->source) != 0)
            output_line("  from %s", setting->source);
        source = setting->source;
        const char *name = strcmp(setting->name, "*") ? setting->name : "the whole file";
        if (!is_carried)
            output_line("    %s: %s", name, setting->reason);
        else if (setting->reason)
            output_line("    %s = %s (%s)", name, setting->value, setting->reason);
        else
            output_line("    %s = %s", name, setting->value);
    }
}

void check_settings_print(const struct policy *policy)
{
    print_some(policy, "your settings that carry over", true);
    print_some(policy, "your settings that stay behind", false);
}

void check_settings_add_json(const struct policy *policy, json_t *object)
{
    json_t *settings = json_array();
    VECTOR_FOR_EACH (setting, &policy->settings)
        json_array_append_new(settings, json_pack("{ss so so sb so so}", "tool", setting->tool,
                                                  "source", json_of_text(setting->source), "name",
                                                  json_of_text(setting->name), "carried",
                                                  setting->value != NULL, "value",
                                                  json_of_text(setting->value), "reason",
                                                  json_of_text(setting->reason)));
    json_object_set_new(object, "settings", settings);
    json_t *registries = json_array();
    VECTOR_FOR_EACH (registry, &policy->registries)
        json_array_append_new(registries, json_pack("{ss so}", "tool", registry->tool, "address",
                                                    json_of_text(registry->address)));
    json_object_set_new(object, "registries", registries);
}
