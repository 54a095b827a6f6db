#include "policy/read/reader.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/copies.h"
#include "policy/read/inspection.h"
#include "policy/read/joined_list.h"
#include "policy/read/keys.h"
#include "policy/read/path_syntax.h"
#include "policy/read/profile.h"

enum {
    MAX_EXTENDS_DEPTH = 16,
    MAX_POLICY_FILES = 1024,
};

static int add_file(struct policy_builder *builder, const char *path, size_t depth,
                    const struct node *from, struct error *error);
static int add_profile(struct policy_builder *builder, const char *name, const struct node *from,
                       struct error *error);

/* An error about a file as a whole belongs to the line that asked for the file. */
static int blame(const struct node *from, int result, struct error *error)
{
    return from ? node_blame(from, result, error) : result;
}

static const file_copies *copies_of(const struct policy_builder *builder)
{
    return builder->request->host ? builder->request->host->copies : NULL;
}

static bool exists_in(const char *directory, const char *name)
{
    AUTO_FREE char *path = path_from(directory, name);
    return access(path, F_OK) == 0;
}

/* Refuses a text that names no file, but has a profile or a file among its items. */
static int refuse_list(const char *origin, const char *directory, const char *text,
                       struct error *error)
{
    AUTO(string_list_free)
    string_list items = joined_list_split(text, LIST_PUNCTUATION LIST_SPACES);
    if (items.count < 2 || exists_in(directory, text))
        return 0;
    unsigned number = 0;
    VECTOR_FOR_EACH (item, &items)
        if (profile_find(*item, &number, error) ||
            (strchr(*item, '.') && exists_in(directory, *item)))
            return joined_list_refuse(origin, &items, error);
    return 0;
}

static int read_extension(const struct reader *reader, const struct node *item)
{
    int result = node_expect_text(item, "an item of extends", reader->error);
    if (result)
        return result;
    const char *text = item->text;
    if (!copies_of(reader->builder) && refuse_list("", reader->directory, text, reader->error))
        return node_blame(item, -EINVAL, reader->error);
    if (!strpbrk(text, "./"))
        return add_profile(reader->builder, text, item, reader->error);
    if (reader->depth == MAX_EXTENDS_DEPTH)
        return node_error(item, reader->error,
                          "extends goes more than %d deep; list the files in one",
                          MAX_EXTENDS_DEPTH);
    AUTO_FREE char *path = NULL;
    if (text_starts_with(text, "./"))
        path = path_join(reader->directory, text + 1 + strspn(text + 1, "/"));
    else if ((result = path_parse_literal(reader->builder, reader->directory, text, &path,
                                          reader->error)))
        return node_blame(item, result, reader->error);
    return add_file(reader->builder, path, reader->depth + 1, item, reader->error);
}

static int read_document(const struct reader *reader, const char *bytes, size_t length)
{
    AUTO_FREE const char **keys = key_top_names();
    AUTO(node_free) struct node root = {0};
    int result = document_parse(reader->name, bytes, length, &root, reader->error);
    if (result || (result = node_expect_map(&root, "the policy", keys, reader->error)) ||
        (result = node_expect_version(&root, "the policy", reader->error)))
        return result;
    const struct node *extends = node_get(&root, "extends");
    for (size_t i = 0; i < node_item_count(extends) && !result; i++)
        result = read_extension(reader, node_item(extends, i));
    return result ? result : sections_read(reader, &root);
}

static int add_profile(struct policy_builder *builder, const char *name, const struct node *from,
                       struct error *error)
{
    unsigned number = 0;
    const struct profile *profile = profile_find(name, &number, error);
    if (!profile)
        return blame(from, -ENOENT, error);
    if (builder->profiles_read & (1U << number))
        return 0;
    builder->profiles_read |= 1U << number;
    AUTO_FREE char *origin = xasprintf("profile:%s", profile->name);
    struct reader reader = {
        .builder = builder, .name = origin, .directory = "", .is_profile = true, .error = error};
    return read_document(&reader, profile->text, strlen(profile->text));
}

/* Standard input may be a file that has been deleted, and then there is nothing to protect. */
static void protect_file(struct policy_builder *builder, const char *path,
                         const struct stat *status)
{
    const char *directory = builder->current_directory ? builder->current_directory : "/";
    if (!S_ISREG(status->st_mode) || !status->st_nlink)
        return;
    AUTO_FREE char *whole = path_from(directory, path);
    string_list_add(&builder->policy.sources, whole);
    builder_protect_own(builder, whole, NULL);
}

static const struct policy_file *find_file(const struct policy_builder *builder,
                                           const struct stat *status)
{
    VECTOR_FOR_EACH (file, &builder->policy_files)
        if (file->device == status->st_dev && file->inode == status->st_ino)
            return file;
    return NULL;
}

static int read_bytes(const struct policy_builder *builder, const char *path, struct buffer *bytes,
                      struct error *error)
{
    int result = copies_read(copies_of(builder), path, DOCUMENT_MAX_BYTES, bytes);
    if (result == -EFBIG)
        return error_set(error, EFBIG, "the policy %s is larger than 4 MiB; use fewer, wider rules",
                         path);
    return result ? error_errno(error, "cannot read the policy %s", path) : 0;
}

static int add_file(struct policy_builder *builder, const char *path, size_t depth,
                    const struct node *from, struct error *error)
{
    /* stat(2) comes first, because open(2) would block for ever on a FIFO that was already read. */
    struct stat status;
    if (copies_stat(copies_of(builder), path, &status) < 0)
        return blame(from, error_errno(error, "cannot read the policy %s", path), error);
    if (builder->request->host && !S_ISREG(status.st_mode))
        return blame(from, error_set(error, EINVAL, "the policy %s is not a regular file", path),
                     error);
    const struct policy_file *known = find_file(builder, &status);
    if (known && known->is_open)
        return blame(from, error_set(error, ELOOP, "%s extends itself; remove this item", path),
                     error);
    size_t index = builder->policy_files.count;
    if (index == MAX_POLICY_FILES)
        return blame(from, error_set(error, E2BIG, "more than %zu policy files; merge some", index),
                     error);
    if (known && ++builder->policy_file_repeats > POLICY_MAX_RULES)
        return blame(from, error_set(error, E2BIG, "%s is named too often; name it once", path),
                     error);
    protect_file(builder, path, &status);

    AUTO_BUFFER struct buffer bytes = {0};
    int result = known ? 0 : read_bytes(builder, path, &bytes, error);
    if (result)
        return blame(from, result, error);
    if (builder->request->host)
        copies_add(&builder->policy.copies, path, &status, &bytes);
    if (known)
        return 0;
    *VECTOR_PUSH(&builder->policy_files) = (struct policy_file){status.st_dev, status.st_ino, true};
    AUTO_FREE char *directory = path_names_descriptor(path) ? xstrdup("") : path_parent(path);
    struct reader reader = {
        .builder = builder, .name = path, .directory = directory, .depth = depth, .error = error};
    result = read_document(&reader, buffer_text(&bytes), bytes.length);
    builder->policy_files.items[index].is_open = false;
    return result;
}

static int read_policy_flag(struct policy_builder *builder, const char *path, struct error *error)
{
    AUTO_FREE char *in_home = NULL;
    int result = 0;
    if (text_starts_with(path, "~/"))
        result = path_parse_literal(builder, "", path, &in_home, error);
    else if (!copies_of(builder))
        result = refuse_list("--policy", "", path, error);
    return result ? result : add_file(builder, in_home ? in_home : path, 0, NULL, error);
}

static int read_profile_flag(struct policy_builder *builder, const char *name, struct error *error)
{
    int result = refuse_list("--profile", "", name, error);
    return result ? result : add_profile(builder, name, NULL, error);
}

/* The flag as it could be pasted, but for a variable's value, which may be a secret. */
static char *describe_flag(const struct policy_flag *flag)
{
    bool is_env = !strcmp(flag->name, "--env");
    AUTO_FREE char *value = xstrndup(flag->value, strcspn(flag->value, is_env ? "=" : ""));
    return text_of_flag(flag->name, value);
}

static int apply_flag(struct policy_builder *builder, const struct policy_key *key,
                      const struct policy_flag *flag, struct error *error)
{
    AUTO_FREE char *origin = key->switch_text ? xstrdup(flag->name) : describe_flag(flag);
    const char *text = key->switch_text ? key->switch_text : flag->value;
    struct source source = {origin, origin, builder->current_directory, false};
    int result = key_apply(builder, &(struct key_value){key, &source, text}, error);
    return result ? error_set(error, -result, "%.300s: %s", origin, error->text) : 0;
}

/* Flags come after every file and profile, so that they win wherever they stand. */
int reader_read_request(struct policy_builder *builder, struct error *error)
{
    VECTOR_FOR_EACH (flag, &builder->request->flags) {
        int result = 0;
        if (!strcmp(flag->name, "--policy"))
            result = read_policy_flag(builder, flag->value, error);
        else if (!strcmp(flag->name, "--profile"))
            result = read_profile_flag(builder, flag->value, error);
        else if (!key_of_flag(flag->name))
            result = error_set(error, EINVAL, "%s is not an option of a policy", flag->name);
        if (result)
            return result;
    }
    VECTOR_FOR_EACH (flag, &builder->request->flags) {
        const struct policy_key *key = key_of_flag(flag->name);
        int result = key ? apply_flag(builder, key, flag, error) : 0;
        if (result)
            return result;
    }
    return inspection_check_uses(builder, error);
}
