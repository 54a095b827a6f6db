#include "snapshot/runs_outside.h"

#include <jansson.h>
#include <string.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "snapshot/folds.h"
#include "snapshot/runs_outside_names.h"
#include "workspace/git/index.h"

enum {
    MAX_MANIFEST_BYTES = 4 << 20,
    MAX_INDEX_BYTES = 256 << 20,
    MAX_NAMES_BYTES = 1000,
    SHA1_BYTES = 20,
    SHA256_BYTES = 32,
};

static json_t *read_json(struct packs *packs, const struct entry *file)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!S_ISREG(file->mode) || !entry_is_recorded(file) ||
        file->content.size > MAX_MANIFEST_BYTES || packs_read(packs, &file->content, &text) < 0)
        return NULL;
    return json_loadb(buffer_text(&text), text.length, 0, NULL);
}

static char *judge_package(struct packs *packs, const struct change *change)
{
    /* Any other key may name a dependency, a hook, or a tool's plug-in. */
    static const char *const inert[] = {"scripts", "name",    "version",  "description", "keywords",
                                        "author",  "license", "homepage", "private"};
    json_auto_t *before = read_json(packs, &change->before);
    json_auto_t *after = read_json(packs, &change->after);
    if (!json_is_object(after))
        return xstrdup("package.json whose scripts cannot be read");
    AUTO_BUFFER struct buffer names = {0};
    const char *key;
    json_t *value;
    json_object_foreach (json_object_get(after, "scripts"), key, value)
        if (names.length < MAX_NAMES_BYTES &&
            !json_equal(value, json_object_get(json_object_get(before, "scripts"), key)))
            buffer_printf(&names, "%s%.100s", names.length ? ", " : "npm script ", key);
    if (names.length)
        return buffer_take(&names);
    for (size_t i = 0; i < ARRAY_SIZE(inert); i++)
        (void)json_object_del(after, inert[i]);
    json_object_foreach (after, key, value)
        if (!json_equal(value, json_object_get(before, key)))
            return xasprintf("npm %.100s", key);
    return NULL;
}

static bool read_gitlinks(struct packs *packs, const struct entry *file, string_list *out)
{
    AUTO_CLOSE int copy = memfd_create("index", MFD_CLOEXEC);
    if (!S_ISREG(file->mode) || !entry_is_recorded(file) || file->content.size > MAX_INDEX_BYTES ||
        packs_copy_out(packs, &file->content, copy) < 0)
        return false;
    static const size_t hash_sizes[] = {SHA1_BYTES, SHA256_BYTES};
    for (size_t i = 0; i < ARRAY_SIZE(hash_sizes); i++) {
        /* No git directory: the shared part of a split index is not at hand. */
        struct git_index index = {
            "/nonexistent", hash_sizes[i], &(size_t){MAX_INDEX_BYTES}, {0}, 0};
        bool is_read = lseek(copy, 0, SEEK_SET) == 0 && git_index_read(&index, copy) == 0;
        if (is_read) {
            *out = index.gitlinks;
            return true;
        }
        string_list_free(&index.gitlinks);
    }
    return false;
}

static char *judge_index(struct packs *packs, const struct change *change)
{
    AUTO(string_list_free) string_list before = {0};
    AUTO(string_list_free) string_list after = {0};
    (void)read_gitlinks(packs, &change->before, &before);
    if (!read_gitlinks(packs, &change->after, &after))
        return xstrdup("git index that cannot be searched for gitlinks");
    VECTOR_FOR_EACH (gitlink, &after)
        if (!string_list_has(&before, *gitlink))
            return xasprintf("new gitlink %.1000s", *gitlink);
    return NULL;
}

/* After a name, ".." could climb from wherever another symlink has led. */
static bool may_leave(const char *path, const char *target)
{
    int depth = 0;
    for (; *path; path++)
        depth += *path == '/';
    AUTO_FREE char *parts = xstrdup(target);
    bool has_descended = false;
    for (char *rest = parts; rest;) {
        const char *part = strsep(&rest, "/");
        if (strcmp(part, "..") != 0)
            has_descended |= *part && strcmp(part, ".") != 0;
        else if (has_descended || --depth < 0)
            return true;
    }
    return *target == '/';
}

static char *judge_symlink(struct packs *packs, const struct change *change)
{
    AUTO_BUFFER struct buffer target = {0};
    if (packs_read(packs, &change->after.content, &target) == 0 &&
        !may_leave(change->path, buffer_text(&target)))
        return NULL;
    return xasprintf("symlink that leaves the workspace, to %s", buffer_text(&target));
}

char *runs_outside_reason(struct packs *packs, const struct change *change)
{
    const char *path = change->path;
    mode_t mode = change->after.mode;
    size_t git = folds_git_length(path);
    bool is_in_own_git = git == strlen(".git");
    if (!mode || (S_ISDIR(mode) && !git))
        return NULL;
    if (git && !is_in_own_git)
        return xstrdup("nested repository");
    if (folds_dependency_length(path) && !is_in_own_git)
        return xstrdup("installed dependency");
    if (is_in_own_git && !path[git] && !S_ISDIR(mode))
        return xstrdup("git directory that lies elsewhere");
    char *reason = S_ISLNK(mode) ? judge_symlink(packs, change) : NULL;
    if (reason || S_ISDIR(mode))
        return reason;
    if (is_in_own_git && !strcmp(path_name(path), "index"))
        return judge_index(packs, change);
    if (!strcmp(path_name(path), "package.json"))
        return judge_package(packs, change);
    /* git takes any directory with a HEAD, objects and refs for a repository. */
    if (!git && !strcmp(path_name(path), "HEAD") && !change->before.mode)
        return xstrdup("nested repository");
    /* `git init` copies these, and git never runs them. */
    if (text_starts_with(path, ".git/hooks/") && text_ends_with(path, ".sample"))
        return NULL;
    const char *kind = strstr(path, ".git/objects/") ? NULL : runs_outside_kind_of(path);
    if (kind || !S_ISREG(mode) || !(mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
        return xstrdup_or_null(kind);
    bool was_executable = S_ISREG(change->before.mode) && change->before.mode & S_IXUSR;
    return xstrdup(was_executable ? "changed executable" : "new executable");
}
