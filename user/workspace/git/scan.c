#include "workspace/git/scan.h"

#include <string.h>

enum {
    MAX_NESTING = 32,
    MAX_VISITS = 20000, /* of files and directories, whatever the workspace holds */
    MAX_BYTES = 32 << 20,
    MAX_RESOLVER_WORK = 256 << 20,
};

bool git_scan_may_visit(struct git_scan *scan)
{
    scan->is_cut_short |= ++scan->visits > MAX_VISITS || scan->depth > MAX_NESTING ||
                          scan->bytes > MAX_BYTES ||
                          scan->builder->resolver.work - scan->first_work > MAX_RESOLVER_WORK;
    return !scan->is_cut_short;
}

bool git_scan_is_first(struct git_scan *scan, const char *kind, const char *path)
{
    AUTO_FREE char *key = xasprintf("%s %s", kind, path);
    scan->bytes += strlen(key);
    scan->is_cut_short |= scan->bytes > MAX_BYTES;
    size_t known = scan->seen.entries.count;
    return hash_table_add(&scan->seen, key, strlen(key)) > known && git_scan_may_visit(scan);
}

void git_scan_read_config(struct git_scan *scan, const char *path, git_settings *out)
{
    if (scan->is_cut_short)
        return;
    size_t bytes = git_config_read(path, out);
    scan->bytes += bytes;
    scan->is_cut_short |= bytes >= GIT_MAX_CONFIG_BYTES || scan->bytes > MAX_BYTES;
}

string_list git_scan_list(struct git_scan *scan, const char *directory, mode_t type)
{
    string_list names = {0};
    AUTO_CLOSEDIR DIR *stream = opendir(directory);
    for (const struct dirent *entry; stream && (entry = readdir(stream));) {
        const char *name = entry->d_name;
        mode_t found = entry->d_type == DT_UNKNOWN
                           ? resolver_mode_of(&scan->builder->resolver, directory, name) & S_IFMT
                           : (mode_t)DTTOIF(entry->d_type);
        if (found == type && strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
            git_scan_may_visit(scan))
            string_list_add(&names, name);
    }
    return names;
}

void git_scan_free(struct git_scan *scan)
{
    hash_table_free(&scan->seen);
    git_settings_free(&scan->user_programs);
}
