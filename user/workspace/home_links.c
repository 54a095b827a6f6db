#include "workspace/home_links.h"

#include <string.h>

#include "base/path.h"

static bool has_odd_parts(const char *name)
{
    AUTO_FREE char *framed = xasprintf("/%s/", name);
    return strstr(framed, "//") || strstr(framed, "/./") || strstr(framed, "/../");
}

void home_add_link(struct policy_builder *builder, const struct file_rule *grant,
                   const char *written_path)
{
    struct policy *policy = &builder->policy;
    const char *target = grant->pattern.path;
    if (policy->home_mode == HOME_REAL || !policy->real_home)
        return;
    /* The name as written comes first: a dotfile may be a symlink into a store. */
    const char *name = path_below(policy->real_home, written_path);
    if (!name || has_odd_parts(name))
        name = path_below(policy->real_home, target);
    if (!name)
        return;
    if (*name && !grant->pattern.name) {
        *VECTOR_PUSH(&policy->home_links) = (struct home_link){xstrdup(name), xstrdup(target)};
        return;
    }
    if (!path_covers(policy->workspace, target))
        builder_warn(builder, WARN_CHECK,
                     "%s: a private home has no link for %s; programs find it through HOME "
                     "only with \"home: real\"",
                     grant->origin.text, grant->pattern.name ? "a pattern" : "the whole home");
}

static int rank(char character)
{
    return character == '/' ? 1 : 2 * (unsigned char)character;
}

/* Sorts "/" first, so that the names beneath a directory come directly after it. */
static int compare_links(const void *left, const void *right)
{
    const char *a = ((const struct home_link *)left)->name;
    const char *b = ((const struct home_link *)right)->name;
    for (; *a && *a == *b; a++)
        b++;
    return rank(*a) - rank(*b);
}

/* symlink(2) beneath another link would follow that link, and write into the real home. */
void home_finish_links(struct policy_builder *builder)
{
    struct policy *policy = &builder->policy;
    struct home_link *links = policy->home_links.items;
    if (!links)
        return;
    qsort(links, policy->home_links.count, sizeof(*links), compare_links);
    size_t kept = 1;
    for (size_t i = 1; i < policy->home_links.count; i++) {
        struct home_link link = links[i];
        links[i] = (struct home_link){0};
        if (path_covers(links[kept - 1].name, link.name)) {
            free(link.name);
            free(link.target);
        } else {
            links[kept++] = link;
        }
    }
    policy->home_links.count = kept;
}
