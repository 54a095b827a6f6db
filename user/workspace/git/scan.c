#include "workspace/git/scan.h"

#include <search.h>
#include <string.h>

enum {
    MAX_NESTING = 32,
    MAX_VISITS = 20000, /* of files and directories, whatever the workspace holds */
    MAX_BYTES = 32 << 20,
    MAX_RESOLVER_WORK = 256 << 20,
};

bool survey_may_visit(struct survey *survey)
{
    survey->is_cut_short |= ++survey->visits > MAX_VISITS || survey->depth > MAX_NESTING ||
                            survey->bytes > MAX_BYTES ||
                            survey->builder->resolver.work - survey->first_work > MAX_RESOLVER_WORK;
    return !survey->is_cut_short;
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(left, right);
}

bool survey_is_first(struct survey *survey, const char *kind, const char *path)
{
    AUTO_FREE char *key = xasprintf("%s %s", kind, path);
    survey->bytes += strlen(key);
    survey->is_cut_short |= survey->bytes > MAX_BYTES;
    if (tfind(key, &survey->seen, compare_texts))
        return false;
    if (!tsearch(TAKE_PTR(key), &survey->seen, compare_texts))
        abort();
    return survey_may_visit(survey);
}

void survey_read_config(struct survey *survey, const char *path, git_settings *out)
{
    if (survey->is_cut_short)
        return;
    size_t bytes = git_config_read(path, out);
    survey->bytes += bytes;
    survey->is_cut_short |= bytes >= GIT_MAX_CONFIG_BYTES || survey->bytes > MAX_BYTES;
}

string_list survey_list(struct survey *survey, const char *directory, mode_t type)
{
    string_list names = {0};
    AUTO_CLOSEDIR DIR *stream = opendir(directory);
    for (const struct dirent *entry; stream && (entry = readdir(stream));) {
        const char *name = entry->d_name;
        mode_t found = entry->d_type == DT_UNKNOWN
                           ? resolver_mode_of(&survey->builder->resolver, directory, name) & S_IFMT
                           : (mode_t)DTTOIF(entry->d_type);
        if (found == type && strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
            survey_may_visit(survey))
            string_list_add(&names, name);
    }
    return names;
}

void survey_free(struct survey *survey)
{
    tdestroy(survey->seen, free);
    git_settings_free(&survey->user_programs);
}
