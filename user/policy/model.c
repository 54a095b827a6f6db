#include "policy/model.h"

#include <stdlib.h>

void pattern_free(struct path_pattern *pattern)
{
    free(pattern->path);
    free(pattern->name);
    *pattern = (struct path_pattern){0};
}

void file_rule_free(struct file_rule *rule)
{
    pattern_free(&rule->pattern);
    VECTOR_FOR_EACH (except, &rule->except)
        pattern_free(except);
    free(rule->except.items);
    free(rule->origin.text);
    *rule = (struct file_rule){0};
}

void request_rule_free(struct request_rule *rule)
{
    VECTOR_FOR_EACH (json, &rule->json) {
        free(json->pointer);
        string_list_free(&json->values);
    }
    free(rule->json.items);
    string_list_free(&rule->refs);
    free(rule->method);
    free(rule->path);
    *rule = (struct request_rule){0};
}

static void name_rule_free(struct name_rule *rule)
{
    VECTOR_FOR_EACH (request, &rule->requests)
        request_rule_free(request);
    free(rule->requests.items);
    free(rule->name);
    free(rule->credential);
    free(rule->origin.text);
}

static void free_network(struct policy *policy)
{
    VECTOR_FOR_EACH (rule, &policy->addresses)
        free(rule->origin.text);
    VECTOR_FOR_EACH (rule, &policy->names)
        name_rule_free(rule);
    VECTOR_FOR_EACH (rule, &policy->abstract_sockets) {
        free(rule->name);
        free(rule->origin.text);
    }
    VECTOR_FOR_EACH (rule, &policy->listens)
        free(rule->origin.text);
    VECTOR_FOR_EACH (credential, &policy->credentials) {
        free(credential->name);
        free(credential->variable);
        free(credential->file);
        string_list_free(&credential->command);
        free(credential->value);
        free(credential->header);
        free(credential->format);
        free(credential->origin.text);
    }
    free(policy->addresses.items);
    free(policy->names.items);
    free(policy->ask.text);
    free(policy->allows_registries.text);
    free(policy->abstract_sockets.items);
    free(policy->listens.items);
    free(policy->credentials.items);
}

void policy_truncate_settings(struct policy *policy, size_t settings, size_t registries)
{
    while (policy->settings.count > settings) {
        struct user_setting *setting = &policy->settings.items[--policy->settings.count];
        free(setting->source);
        free(setting->name);
        free(setting->value);
    }
    while (policy->registries.count > registries)
        free(policy->registries.items[--policy->registries.count].address);
}

static void free_settings(struct policy *policy)
{
    policy_truncate_settings(policy, 0, 0);
    VECTOR_FOR_EACH (file, &policy->home_files) {
        free(file->directory);
        free(file->name);
        free(file->source);
        buffer_free(&file->content);
    }
    free(policy->home_files.items);
    free(policy->settings.items);
    free(policy->registries.items);
}

void file_copies_free(file_copies *copies)
{
    VECTOR_FOR_EACH (copy, copies) {
        free(copy->path);
        buffer_free(&copy->bytes);
    }
    free(copies->items);
    *copies = (file_copies){0};
}

void policy_free(struct policy *policy)
{
    free_settings(policy);
    free_network(policy);
    VECTOR_FOR_EACH (rule, &policy->files)
        file_rule_free(rule);
    VECTOR_FOR_EACH (link, &policy->home_links) {
        free(link->name);
        free(link->target);
    }
    VECTOR_FOR_EACH (rule, &policy->env) {
        free(rule->name);
        free(rule->value);
        free(rule->origin.text);
    }
    free(policy->files.items);
    string_list_free(&policy->protection_names);
    free(policy->index.buckets);
    free(policy->index.links);
    free(policy->home_links.items);
    free(policy->env.items);
    free(policy->workspace);
    free(policy->real_home);
    free(policy->home);
    free(policy->temp);
    free(policy->log_path);
    free(policy->snapshot_store);
    free(policy->git_user_name);
    free(policy->git_user_email);
    string_list_free(&policy->kept_directories);
    string_list_free(&policy->git_worktrees);
    string_list_free(&policy->sources);
    file_copies_free(&policy->copies);
    string_list_free(&policy->warnings);
    *policy = (struct policy){0};
}
