/*
 * The keys of a policy and their flags. A new key is one row of policy_keys in keys.c: the reader,
 * the command line's parser, --help and the "unknown key" messages all work from that table.
 */
#pragma once

#include "policy/read/sections.h"

struct policy_section {
    const char *name;
    bool is_exec_only; /* a host scope refuses it in a file, and skips it in a profile */
};

/* One value of a key or of its flag. A list gives one for each item. */
struct key_value {
    const struct policy_key *key;
    const struct source *source;
    const char *text;
};

struct policy_key {
    const char *section;
    const char *name;       /* NULL if the section holds the value itself, as `home` does */
    const char *flag;       /* NULL if there is none */
    const char *value_name; /* the flag's value in --help; NULL for a switch */
    const char *help;
    /* Checks the text and stores it in the builder. The caller adds the place to an error. */
    int (*apply)(struct policy_builder *builder, const struct key_value *value,
                 struct error *error);
    bool is_list;
    uint32_t detail;  /* for apply, where several keys share it */
    key_reader *read; /* reads the YAML value, or each item of a list; NULL for section_read_text */
    const char *switch_text; /* the value that a switch stands for */
};

/* Both end with a row of zeroes. */
extern const struct policy_section policy_sections[];
extern const struct policy_key policy_keys[];

/* The keys at a document's top, or in a section, and then NULL. The caller frees only the array. */
const char **key_top_names(void);
const char **key_names(const char *section);
/* These two give NULL if there is no such key. */
const struct policy_key *key_find(const char *section, const char *name);
const struct policy_key *key_of_flag(const char *flag);
/* Calls the key's apply. If that refuses several items written as one, the error says so. */
int key_apply(struct policy_builder *builder, const struct key_value *value, struct error *error);
/* Adds a rule that sets the variable or, with a NULL value, passes it. */
int key_add_variable(struct policy_builder *builder, const struct source *source, const char *name,
                     const char *value, struct error *error);
