#include "workspace/protections.h"

#include <string.h>

#include "base/path.h"
#include "workspace/writable.h"

/* Small, since every run pays for the search. */
enum {
    MAX_DEPTH = 4,
    MAX_DIRECTORIES = 64,
    MAX_ENTRIES = 1024,
};

struct search {
    struct policy_builder *builder;
    unsigned protection;
    string_list directories; /* nearest the top first, where the settings are */
    size_t entries;
};

void workspace_protect(struct policy_builder *builder, unsigned protection, uint32_t effects,
                       const char *directory, const char *path)
{
    if (!protection_holds(builder, protection))
        return;
    AUTO_RESOLVED struct resolved target =
        resolver_follow_from(&builder->resolver, directory, path);
    AUTO(file_rule_free)
    struct file_rule model = {.origin = origin_of_base(),
                              .protection = protection_names[protection]};
    builder_fix_links(builder, &target, &model);
    if (writable_find(builder, target.path))
        builder_add_base(builder, effects, target.path, NULL)->protection = model.protection;
}

void workspace_protect_entries(struct policy_builder *builder, unsigned protection,
                               const char *directory)
{
    if (protection_holds(builder, protection) && writable_find(builder, directory))
        builder_add_base(builder, FILE_FIXED, directory, "*")->protection =
            protection_names[protection];
}

static void add_directory(struct search *search, const char *path)
{
    if (!string_list_has(&search->directories, path))
        string_list_add(&search->directories, path);
}

static void protect_link(struct search *search, const char *link)
{
    struct policy_builder *builder = search->builder;
    AUTO_RESOLVED struct resolved target = resolver_follow(&builder->resolver, link);
    if (path_covers(target.path, builder->policy.workspace)) {
        builder_warn(builder, WARN_CHECK, "the symlink %s leads to %s, which stays writable", link,
                     target.path);
        return;
    }
    workspace_protect(builder, search->protection, FILE_DENY_WRITE, "/", link);
    if (S_ISDIR(target.mode) && writable_find(builder, target.path))
        add_directory(search, target.path);
}

static void search_directory(struct search *search, const char *directory)
{
    AUTO_CLOSEDIR DIR *stream = opendir(directory);
    for (const struct dirent *entry; stream && (entry = readdir(stream));) {
        const char *name = entry->d_name;
        if (!strcmp(name, ".") || !strcmp(name, ".."))
            continue;
        if (++search->entries > MAX_ENTRIES)
            return;
        mode_t mode = entry->d_type == DT_UNKNOWN
                          ? resolver_mode_of(&search->builder->resolver, directory, name)
                          : (mode_t)DTTOIF(entry->d_type);
        AUTO_FREE char *path = path_join(directory, name);
        if (S_ISLNK(mode))
            protect_link(search, path);
        else if (S_ISDIR(mode))
            add_directory(search, path);
    }
}

/* Protects what the symlinks in a protected directory lead to. */
static void protect_links(struct policy_builder *builder, unsigned protection, const char *name)
{
    AUTO_RESOLVED struct resolved top =
        resolver_follow_from(&builder->resolver, builder->policy.workspace, name);
    if (!S_ISDIR(top.mode) || !protection_holds(builder, protection))
        return;
    struct search search = {.builder = builder, .protection = protection};
    add_directory(&search, top.path);
    size_t done = 0;
    for (size_t depth = 0; depth < MAX_DEPTH; depth++) {
        size_t end = search.directories.count;
        while (done < end && done < MAX_DIRECTORIES && search.entries <= MAX_ENTRIES)
            search_directory(&search, search.directories.items[done++]);
    }
    if (done < search.directories.count || search.entries > MAX_ENTRIES)
        builder_warn(builder, WARN_CHECK,
                     "%s is too large to search whole for symlinks, so what some lead to may stay "
                     "writable; add --deny-write for it",
                     top.path);
    string_list_free(&search.directories);
}

void workspace_protect_top(struct policy_builder *builder)
{
    size_t before = builder->policy.files.count;
    for (unsigned protection = PROTECT_FIRST_TOP_NAME; protection_names[protection]; protection++) {
        workspace_protect(builder, protection, FILE_DENY_WRITE, builder->policy.workspace,
                          protection_names[protection]);
        protect_links(builder, protection, protection_names[protection]);
    }
    if (builder->policy.files.count == before)
        writable_anchor(builder, builder->policy.workspace);
}
