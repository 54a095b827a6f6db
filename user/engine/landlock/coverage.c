#include "engine/landlock/coverage.h"

#include <string.h>
#include <sys/stat.h>

#include "base/path.h"
#include "policy/pattern.h"
#include "policy/rule_index.h"

#define OPENS_FOR_READING (FILE_READ | FILE_READ_PUBLIC | FILE_DEVICE_READ | FILE_SHARED)
#define OPENS_FOR_WRITING (FILE_WRITE | FILE_DEVICE_WRITE | FILE_SHARED)

static const char inside_grant[] = "Landlock cannot restrict a part of a grant";
static const char has_pattern[] = "Landlock cannot grant by a pattern";
static const char is_absent[] = "Landlock cannot grant what does not exist yet";

/* Whether the pattern could cover the path or something beneath it, from at or above the path. */
static bool reaches(const struct path_pattern *pattern, const char *path)
{
    const char *below = path_below(pattern->path, path);
    return below && (!*below || pattern->any_depth || pattern_covers(pattern, path));
}

bool coverage_overlaps(const struct path_pattern *one, const struct path_pattern *other)
{
    return reaches(one, other->path) || reaches(other, one->path);
}

struct grant_search {
    const char *path;
    bool counts_same_path;
    uint32_t effects;
};

static void add_grant(void *context, const struct file_rule *rule)
{
    struct grant_search *search = context;
    const char *below = path_below(rule->pattern.path, search->path);
    if (!rule->pattern.name && below && (*below || search->counts_same_path))
        search->effects |= rule->effects;
}

static uint32_t find_granted(const struct policy *policy, const char *path, bool counts_same_path)
{
    struct grant_search search = {.path = path, .counts_same_path = counts_same_path};
    rule_index_visit(policy, path, add_grant, &search);
    return search.effects;
}

uint32_t coverage_granted_at(const struct policy *policy, const char *path)
{
    return find_granted(policy, path, true);
}

uint32_t coverage_granted_above(const struct policy *policy, const struct file_rule *rule)
{
    return find_granted(policy, rule->pattern.path, rule->pattern.name != NULL);
}

static bool meets_grant(const struct policy *policy, const struct file_rule *rule, uint32_t effects)
{
    VECTOR_FOR_EACH (grant, &policy->files)
        if ((grant->effects & effects) && coverage_overlaps(&grant->pattern, &rule->pattern))
            return true;
    return false;
}

static const char *of_denied_reads(const struct policy *policy, const struct file_rule *rule)
{
    if (meets_grant(policy, rule, OPENS_FOR_READING))
        return inside_grant;
    struct stat status;
    if (!rule->pattern.name && lstat(rule->pattern.path, &status) == 0 && S_ISREG(status.st_mode) &&
        status.st_nlink > 1)
        return "the file has other hard links, which a grant may cover";
    return NULL;
}

/* A mask covers a whole directory, so it would cover a grant inside that too. */
static const char *of_hidden(const struct policy *policy, const struct file_rule *rule)
{
    if (coverage_granted_at(policy, rule->pattern.path) & FILE_READ)
        return NULL;
    VECTOR_FOR_EACH (grant, &policy->files)
        if ((grant->effects & FILE_READ) && pattern_covers(&rule->pattern, grant->pattern.path) &&
            !pattern_matches(&rule->pattern, grant->pattern.path))
            return "a grant lies inside this hidden directory";
    return NULL;
}

static const char *of_grant(const struct policy *policy, const struct file_rule *rule,
                            enum file_effect effect)
{
    if (!rule->pattern.name && path_covers(rule->pattern.path, "/dev"))
        return "Landlock takes the devices in /dev for files";
    bool is_writable = rule->effects & FILE_WRITE;
    if ((rule->origin.is_base && !is_writable && !rule->pattern.name) ||
        (coverage_granted_above(policy, rule) & effect))
        return NULL;
    if (rule->pattern.name)
        return has_pattern;
    struct stat status;
    if (lstat(rule->pattern.path, &status) < 0)
        return is_absent;
    if (is_writable && S_ISREG(status.st_mode))
        return "Landlock's grant on a file is lost when the file is replaced";
    return NULL;
}

const char *coverage_of_reads(const struct policy *policy, const struct file_rule *rule)
{
    if (rule->effects & FILE_DENY)
        return of_denied_reads(policy, rule);
    if (rule->effects & FILE_HIDE)
        return of_hidden(policy, rule);
    return rule->effects & FILE_READ ? of_grant(policy, rule, FILE_READ) : NULL;
}

const char *coverage_of_changes(const struct policy *policy, const struct file_rule *rule)
{
    if (rule->effects & FILE_RESTRICTIONS)
        return meets_grant(policy, rule, OPENS_FOR_WRITING) ? inside_grant : NULL;
    return rule->effects & FILE_WRITE ? of_grant(policy, rule, FILE_WRITE) : NULL;
}
