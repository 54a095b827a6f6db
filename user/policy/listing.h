/* A policy's rules in words, for people and for JSON. */
#pragma once

#include "policy/model.h"

struct listed_rule {
    const char *section; /* files, network, credentials or env */
    const char *action;  /* such as read, deny-write or allow */
    char *target;        /* as a policy would write it */
    string_list except;
    string_list requests;   /* each is "METHOD /path" */
    const char *credential; /* these four are borrowed from the policy */
    const char *protection;
    const struct origin *origin;
    const struct origin *overridden_by; /* of a rule that makes this grant useless, or NULL */
};

typedef VECTOR(struct listed_rule) rule_listing;

rule_listing listing_of_policy(const struct policy *policy);
void listing_free(rule_listing *listing);
/* The word for a file rule's effects, such as "deny-write". */
const char *listing_file_action(uint32_t effects);
