#include "workspace/base_rules.h"

#include <string.h>

#include "base/path.h"
#include "workspace/writable.h"

#define DEVICE_EFFECTS (FILE_DEVICE_READ | FILE_DEVICE_WRITE)

static const struct {
    uint32_t effects;
    const char *path;
    const char *name;
} fixed_rules[] = {
    {FILE_LIST, "/", NULL},
    {FILE_READ_PUBLIC, "/proc", NULL},
    {FILE_READ_PUBLIC, "/sys", NULL},
    {FILE_DENY_WRITE, "/proc/sys", NULL},
    {FILE_DENY_WRITE, "/sys", NULL},
    {FILE_LIST, "/dev", NULL},
    {DEVICE_EFFECTS, "/dev/null", NULL},
    {DEVICE_EFFECTS, "/dev/zero", NULL},
    {DEVICE_EFFECTS, "/dev/full", NULL},
    {DEVICE_EFFECTS, "/dev/random", NULL},
    {DEVICE_EFFECTS, "/dev/urandom", NULL},
    {DEVICE_EFFECTS, "/dev/tty", NULL},
    {DEVICE_EFFECTS, "/dev/ptmx", NULL},
    {DEVICE_EFFECTS, "/dev/pts/ptmx", NULL},
    {FILE_SHARED | FILE_LIST, "/dev/pts", NULL},
    {FILE_SHARED | FILE_LIST, "/dev/mqueue", NULL},
    {FILE_READ_PUBLIC, "/etc", NULL},
    {FILE_HIDE, "/etc", "shadow*"},
    {FILE_HIDE, "/etc", "gshadow*"},
    {FILE_HIDE, "/etc", "sudoers*"},
    {FILE_HIDE, "/etc/apt", "auth.conf*"},
    {FILE_HIDE, "/etc/bpfsbx", NULL},
    {FILE_HIDE, "/etc/environment", NULL},
    {FILE_HIDE, "/etc/krb5.keytab", NULL},
    {FILE_HIDE, "/etc/kubernetes", NULL},
    {FILE_HIDE, "/etc/pki/tls/private", NULL},
    {FILE_HIDE, "/etc/rancher", NULL},
    {FILE_HIDE, "/etc/ssh", NULL},
    {FILE_HIDE, "/etc/ssl/private", NULL},
};

static const char *const program_directories[] = {
    "usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32", "snap",
};

/* Files that systems often keep elsewhere, behind a symlink. */
static const char *const linked_files[] = {"resolv.conf", "hosts", "localtime", "os-release"};

/* An image's symlinks must not widen the base, and a runtime mounts over the first two. */
enum {
    LINKED_FILES_IN_CONTAINERS = 2
};

static const char *const passed_variables[] = {
    "PATH",         "CI",
    "TERM",         "COLORTERM",
    "TERM_PROGRAM", "TERM_PROGRAM_VERSION",
    "NO_COLOR",     "FORCE_COLOR",
    "CLICOLOR",     "CLICOLOR_FORCE",
    "COLUMNS",      "LINES",
    "LANG",         "LANGUAGE",
    "LC_*",         "TZ",
};

void base_find_temp_directories(struct policy_builder *builder)
{
    static const char *const usual[] = {"/tmp", "/var/tmp", "/dev/shm"};
    string_list *found = &builder->temp_directories;
    for (size_t i = 0; i < ARRAY_SIZE(usual); i++) {
        AUTO_RESOLVED struct resolved temp = resolver_follow(&builder->resolver, usual[i]);
        if (builder->request->is_for_containers)
            string_list_add(found, usual[i]);
        else if (!found->count || strcmp(found->items[0], temp.path) != 0)
            string_list_add(found, temp.path);
    }
}

bool base_is_too_wide(const struct policy_builder *builder, const char *path)
{
    VECTOR_FOR_EACH (temp, &builder->temp_directories)
        if (path_covers(path, *temp))
            return true;
    /* The account's home is private even when HOME names another directory. */
    const char *homes[] = {builder->policy.real_home, builder->request->user->home, "/home"};
    for (size_t i = 0; i < ARRAY_SIZE(homes); i++)
        if (homes[i] && path_covers(path, homes[i]))
            return true;
    return false;
}

void base_add_environment(struct policy_builder *builder)
{
    for (size_t i = 0; i < ARRAY_SIZE(passed_variables); i++)
        *VECTOR_PUSH(&builder->policy.env) =
            (struct env_rule){.name = xstrdup(passed_variables[i]), .origin = origin_of_base()};
}

static void add_linked_file(struct policy_builder *builder, const char *name)
{
    if (!S_ISLNK(resolver_mode_of(&builder->resolver, "/etc", name)))
        return;
    AUTO_RESOLVED struct resolved file = resolver_follow_from(&builder->resolver, "/etc", name);
    if (!S_ISDIR(file.mode) && !path_covers("/usr", file.path) && !path_covers("/etc", file.path) &&
        writable_trusts_links(builder, &file))
        builder_add_base(builder, FILE_READ, file.path, NULL);
}

void base_add_system(struct policy_builder *builder)
{
    bool is_for_containers = builder->request->is_for_containers;
    for (size_t i = 0; i < ARRAY_SIZE(program_directories); i++) {
        AUTO_FREE char *path = path_join("/", program_directories[i]);
        struct stat status;
        if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
            builder_add_base(builder, FILE_READ, path, NULL);
    }
    AUTO_RESOLVED struct resolved store = resolver_follow(&builder->resolver, "/nix/store");
    if (S_ISDIR(store.mode) && !(is_for_containers && store.links.count))
        builder_add_base(builder, FILE_READ, store.path, NULL);
    /* openSUSE's /etc/ssl links here. */
    if (S_ISDIR(resolver_mode_of(&builder->resolver, "/var/lib", "ca-certificates")))
        builder_add_base(builder, FILE_READ_PUBLIC, "/var/lib/ca-certificates", NULL);
    VECTOR_FOR_EACH (temp, &builder->temp_directories)
        builder_add_base(builder, FILE_SHARED | FILE_LIST, *temp, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(fixed_rules); i++)
        builder_add_base(builder, fixed_rules[i].effects, fixed_rules[i].path, fixed_rules[i].name)
            ->is_absolute = fixed_rules[i].effects == FILE_DENY_WRITE;
    size_t linked = is_for_containers ? LINKED_FILES_IN_CONTAINERS : ARRAY_SIZE(linked_files);
    for (size_t i = 0; i < linked; i++)
        add_linked_file(builder, linked_files[i]);
}

static bool is_readable_by_base(const struct policy_builder *builder, const char *path)
{
    VECTOR_FOR_EACH (rule, &builder->policy.files)
        if ((rule->effects & FILE_READ) && !rule->pattern.name &&
            path_covers(rule->pattern.path, path))
            return true;
    return false;
}

static bool may_hold_programs(struct policy_builder *builder, const struct resolved *directory)
{
    static const char *const closed[] = {"/etc", "/proc", "/sys", "/run", "/var/lib"};
    for (size_t i = 0; i < ARRAY_SIZE(closed); i++)
        if (path_covers(directory->path, closed[i]))
            return false;
    return S_ISDIR(directory->mode) && !base_is_too_wide(builder, directory->path) &&
           !path_covers("/proc", directory->path) && writable_trusts_links(builder, directory);
}

static void add_search_directory(struct policy_builder *builder, const char *entry)
{
    static const char *const beside[] = {"lib", "lib64", "libexec", "include"};
    AUTO_RESOLVED struct resolved directory = resolver_follow(&builder->resolver, entry);
    if (is_readable_by_base(builder, directory.path) || !may_hold_programs(builder, &directory))
        return;
    builder_add_base(builder, FILE_READ, directory.path, NULL);
    AUTO_FREE char *parent = path_parent(directory.path);
    for (size_t i = 0; i < ARRAY_SIZE(beside); i++) {
        AUTO_RESOLVED struct resolved other =
            resolver_follow_from(&builder->resolver, parent, beside[i]);
        if (may_hold_programs(builder, &other) && !is_readable_by_base(builder, other.path))
            builder_add_base(builder, FILE_READ, other.path, NULL);
    }
}

void base_add_search_path(struct policy_builder *builder)
{
    const char *variable = getenv("PATH");
    AUTO_FREE char *entries = xstrdup(variable ? variable : "");
    char *rest = entries;
    for (const char *entry; (entry = strsep(&rest, ":"));) {
        bool is_usual = !strcmp(entry, "/usr/bin") || !strcmp(entry, "/usr/sbin") ||
                        !strcmp(entry, "/bin") || !strcmp(entry, "/sbin");
        if (entry[0] == '/' && !is_usual)
            add_search_directory(builder, entry);
    }
}
