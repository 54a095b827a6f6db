/* A policy's rules in words, for people and for JSON. */
#pragma once

#include "policy/model.h"

struct listed_rule {
    const char *section; /* files, network, credentials or env */
    const char *action;  /* such as read, deny-write or allow */
    char *target;
    string_list except;
    string_list requests;
    const char *credential; /* these four are borrowed from the policy */
    const char *protection;
    const struct origin *origin;
    const struct origin *overridden_by; /* NULL unless that rule leaves this one nothing to allow */
};

typedef VECTOR(struct listed_rule) rule_listing;

rule_listing listing_of_policy(const struct policy *policy);
void listing_free(rule_listing *listing);
const char *listing_file_action(uint32_t effects);
