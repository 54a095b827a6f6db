#include "snapshot/secrets.h"

#include <string.h>

#include "base/path.h"
#include "policy/file_verdict.h"
#include "policy/rule_index.h"

static struct path_pattern copy_of(const struct path_pattern *pattern)
{
    return (struct path_pattern){xstrdup(pattern->path), xstrdup_or_null(pattern->name),
                                 pattern->any_depth};
}

static bool patterns_match(const struct path_pattern *one, const struct path_pattern *other)
{
    return one->any_depth == other->any_depth && !strcmp(one->path, other->path) &&
           !strcmp(one->name ? one->name : "", other->name ? other->name : "");
}

static bool rules_match(const struct file_rule *one, const struct file_rule *other)
{
    bool is_same =
        patterns_match(&one->pattern, &other->pattern) && one->except.count == other->except.count;
    for (size_t i = 0; is_same && i < one->except.count; i++)
        is_same = patterns_match(&one->except.items[i], &other->except.items[i]);
    return is_same;
}

static void add_rule(struct secrets *secrets, const struct file_rule *rule)
{
    struct file_rule *copy = VECTOR_PUSH(&secrets->rules.files);
    *copy = (struct file_rule){.effects = FILE_DENY, .pattern = copy_of(&rule->pattern)};
    VECTOR_FOR_EACH (except, &rule->except)
        *VECTOR_PUSH(&copy->except) = copy_of(except);
}

void secrets_add(struct secrets *secrets, const struct policy *policy)
{
    size_t earlier = secrets->rules.files.count;
    VECTOR_FOR_EACH (rule, &policy->files) {
        const char *path = rule->pattern.path;
        bool is_wanted = rule->effects & FILE_DENY &&
                         (path_covers(path, policy->workspace) ||
                          path_covers(policy->workspace, path) || file_rule_names_object(rule));
        for (size_t i = 0; is_wanted && i < earlier; i++)
            is_wanted = !rules_match(rule, &secrets->rules.files.items[i]);
        if (is_wanted)
            add_rule(secrets, rule);
    }
}

void secrets_copy(struct secrets *to, const struct secrets *from)
{
    VECTOR_FOR_EACH (rule, &from->rules.files)
        add_rule(to, rule);
}

void secrets_prepare(struct secrets *secrets)
{
    rule_index_build(&secrets->rules);
    secrets->objects.count = 0;
    struct stat status;
    VECTOR_FOR_EACH (rule, &secrets->rules.files)
        if (file_rule_names_object(rule) && lstat(rule->pattern.path, &status) == 0 &&
            (S_ISDIR(status.st_mode) || status.st_nlink > 1))
            *VECTOR_PUSH(&secrets->objects) = (struct secret_object){status.st_dev, status.st_ino};
}

bool secrets_cover(const struct secrets *secrets, const char *path, const struct stat *status)
{
    if (!secrets->rules.files.count)
        return false;
    /* A hard link or a bind mount gives it another name. */
    if (status->st_nlink > 1 || S_ISDIR(status->st_mode))
        VECTOR_FOR_EACH (object, &secrets->objects)
            if (object->inode == status->st_ino && object->device == status->st_dev)
                return true;
    const struct file_rule *rule =
        file_check(&secrets->rules, FILE_OP_READ, &(struct file_facts){.path = path}).rule;
    return rule && !(S_ISDIR(status->st_mode) && rule->except.count);
}

void secrets_free(struct secrets *secrets)
{
    policy_free(&secrets->rules);
    free(secrets->objects.items);
    *secrets = (struct secrets){0};
}
