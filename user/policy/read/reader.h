/* One policy document being read into a builder; private to user/policy. */
#pragma once

#include "policy/builder.h"
#include "policy/document.h"

struct reader {
    struct policy_builder *builder;
    const char *name;      /* the file as given, or profile:NAME */
    const char *directory; /* where its `extends` start; "" for the current one */
    bool is_profile;
    size_t depth;
    struct error *error;
};

/* Owns the strings of its source. */
struct node_source {
    struct source source;
    char *origin;
    char *place;
};

#define AUTO_NODE_SOURCE AUTO(node_source_free)

/* sections.c */
struct node_source node_source_of(const struct reader *reader, const struct node *node);
void node_source_free(struct node_source *source);
/* Everything but `version` and `extends`. */
int sections_read(const struct reader *reader, const struct node *root);

/* inspection.c */
int inspection_read_rule(const struct reader *reader, const struct node *map);
int inspection_read_credentials(const struct reader *reader, const struct node *map);
/* After all files, since one may use a credential that another defines. */
int inspection_check_uses(const struct policy_builder *builder, struct error *error);
