/* Reads the sections of one policy document, by the table in keys.c. */
#pragma once

#include "policy/builder.h"
#include "policy/document.h"

/* One document that is being read. */
struct reader {
    struct policy_builder *builder;
    const char *name;      /* the file as given, or profile:NAME */
    const char *directory; /* where its `extends` start; "" for the current directory */
    bool is_profile;
    size_t depth; /* how many `extends` lead to it */
    struct error *error;
};

struct policy_key;

/* The caller owns the result's origin and place, and frees them by AUTO_SOURCE. */
struct source source_of_node(const struct reader *reader, const struct node *node);
void source_free(struct source *source);
#define AUTO_SOURCE AUTO(source_free)

/* Reads everything but `version` and `extends`. */
int sections_read(const struct reader *reader, const struct node *root);

/* For the `read` column of keys.c. */
typedef int key_reader(const struct reader *reader, const struct policy_key *key,
                       const struct node *node);
/* Requires text, and hands it to key_apply. */
key_reader section_read_text;
/* Also explains that a grant takes no `except`. */
key_reader section_read_grant;
/* Also takes {path: P, except: Q}. */
key_reader section_read_restriction;
/* Also takes {host: H, requests: R, credential: C}. */
key_reader section_read_destination;
/* Requires a map of variables to values. */
key_reader section_read_variables;
