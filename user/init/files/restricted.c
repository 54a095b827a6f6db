#include "init/files/restricted.h"

#include <fcntl.h>

#include "base/hash_table.h"
#include "init/files/records.h"
#include "policy/file_verdict.h"

struct restriction {
    const struct file_rule *rule;
    int64_t birth_ns;
};

/* Neither changes once commands run. */
static struct hash_table inodes;
static VECTOR(struct restriction) restrictions;
static bool is_prepared;

static void add(const struct file_rule *rule)
{
    struct stat status;
    struct record file;
    if (lstat(rule->pattern.path, &status) < 0 || !S_ISREG(status.st_mode) ||
        !record_read(AT_FDCWD, rule->pattern.path, &file))
        return;
    uint64_t key[] = {status.st_dev, status.st_ino};
    uint32_t number = hash_table_add(&inodes, key, sizeof(key));
    if (number > restrictions.count)
        *VECTOR_PUSH(&restrictions) = (struct restriction){rule, file.birth_ns};
    else if (rule->effects & FILE_DENY)
        restrictions.items[number - 1].rule = rule;
}

void restricted_prepare(const struct init *sandbox)
{
    if (is_prepared)
        return;
    is_prepared = true;
    VECTOR_FOR_EACH (rule, &sandbox->rules->policy.files)
        if (file_rule_names_object(rule))
            add(rule);
}

const struct file_rule *restricted_rule_of(const struct lookup *file)
{
    uint64_t key[] = {file->status.st_dev, file->status.st_ino};
    uint32_t number = file->object < 0 ? 0 : hash_table_find(&inodes, key, sizeof(key));
    if (!number)
        return NULL;
    /* Once the file is gone, another can get its number. */
    struct record now;
    const struct restriction *found = &restrictions.items[number - 1];
    return record_read(file->object, "", &now) && now.birth_ns != found->birth_ns ? NULL
                                                                                  : found->rule;
}
