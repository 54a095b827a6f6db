#include "workspace/bind_mounts.h"

#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/mounts.h"
#include "base/path.h"
#include "policy/file_verdict.h"

static char *join(const char *directory, const char *below)
{
    return *below ? path_join(directory, below) : xstrdup(directory);
}

/* Of two mounts on one point, the later covers the earlier. */
static const struct mount_entry *find_mount(const mount_list *mounts, const char *path)
{
    const struct mount_entry *found = NULL;
    VECTOR_FOR_EACH (mount, mounts)
        if (path_covers(mount->point, path) && (!found || path_covers(found->point, mount->point)))
            found = mount;
    return found;
}

/* Another mount may cover either path. */
static bool lead_to_one_file(const char *path, const char *other)
{
    struct stat ends[2];
    return lstat(path, &ends[0]) == 0 && lstat(other, &ends[1]) == 0 &&
           ends[0].st_dev == ends[1].st_dev && ends[0].st_ino == ends[1].st_ino;
}

static void repeat_rule(struct policy *policy, const mount_list *mounts, struct file_rule rule)
{
    const char *path = rule.pattern.path;
    const struct mount_entry *own = find_mount(mounts, path);
    if (!own)
        return;
    AUTO_FREE char *inner = join(own->root, path_below(own->point, path));
    VECTOR_FOR_EACH (mount, mounts) {
        /* A mount shows either the whole object, or a part of it. */
        const char *to_object = path_below(mount->root, inner);
        const char *to_part = to_object ? "" : path_below(inner, mount->root);
        if (mount == own || mount->device != own->device || !to_part)
            continue;
        AUTO_FREE char *alias = join(mount->point, to_object ? to_object : "");
        AUTO_FREE char *original = join(path, to_part);
        if (!path_covers(path, alias) && lead_to_one_file(alias, original))
            *VECTOR_PUSH(&policy->files) = (struct file_rule){
                .effects = rule.effects,
                .pattern.path = TAKE_PTR(alias),
                .origin.text = xstrdup(rule.origin.text),
            };
    }
}

void bind_mounts_restrict(struct policy_builder *builder)
{
    struct policy *policy = &builder->policy;
    AUTO(mounts_free) mount_list mounts = {0};
    for (size_t i = 0, count = policy->files.count; i < count; i++)
        if (file_rule_names_object(&policy->files.items[i]) &&
            (mounts.count || mounts_read(&mounts) == 0))
            repeat_rule(policy, &mounts, policy->files.items[i]);
}
