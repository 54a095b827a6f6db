#include "cli/output_rules.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "cli/output.h"
#include "policy/listing.h"

static void print_rule(const struct listed_rule *rule)
{
    output_line("  %-11s %-44s  %s%s%s", rule->action, rule->target, rule->origin->text,
                rule->protection ? ", protection " : "", rule->protection ? rule->protection : "");
    VECTOR_FOR_EACH (except, &rule->except)
        output_line("%14sexcept %s", "", *except);
    VECTOR_FOR_EACH (request, &rule->requests)
        output_line("%14sonly %s", "", *request);
    if (rule->credential)
        output_line("%14swith the credential %s", "", rule->credential);
    if (rule->overridden_by)
        output_line("%14sadds nothing: %s overrides it", "", rule->overridden_by->text);
}

void output_rules(const struct policy *policy)
{
    AUTO(listing_free) rule_listing listing = listing_of_policy(policy);
    const char *section = "";
    VECTOR_FOR_EACH (rule, &listing) {
        if (strcmp(section, rule->section) != 0)
            printf("\n%s\n", section = rule->section);
        print_rule(rule);
    }
    (void)fflush(stdout);
    VECTOR_FOR_EACH (warning, &policy->warnings)
        report("warning: %s", *warning);
}

static json_t *rule_as_json(const struct listed_rule *rule)
{
    json_t *object =
        json_pack("{ss ss so so}", "section", rule->section, "action", rule->action, "target",
                  json_of_text(rule->target), "origin", json_of_text(rule->origin->text));
    if (rule->except.count)
        json_object_set_new(object, "except", output_json_texts(&rule->except));
    if (rule->requests.count)
        json_object_set_new(object, "requests", output_json_texts(&rule->requests));
    if (rule->credential)
        json_object_set_new(object, "credential", json_of_text(rule->credential));
    if (rule->protection)
        json_object_set_new(object, "protection", json_string(rule->protection));
    if (rule->overridden_by)
        json_object_set_new(object, "overridden_by", json_of_text(rule->overridden_by->text));
    return object;
}

json_t *output_json_rules(const struct policy *policy)
{
    AUTO(listing_free) rule_listing listing = listing_of_policy(policy);
    json_t *rules = json_array();
    VECTOR_FOR_EACH (rule, &listing)
        json_array_append_new(rules, rule_as_json(rule));
    return rules;
}
