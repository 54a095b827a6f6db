/* Finds which types of operation a GraphQL request holds. */
#pragma once

#include <jansson.h>

#include "policy/request/fit.h"

/* In the order of the bits of enum graphql_operation, and then NULL. */
extern const char *const graphql_operation_names[];

/*
 * The enum graphql_operation bits of every operation in the document, whichever one the request
 * selects. 0 if it has none, is malformed, or defines anything but operations and fragments.
 */
uint32_t graphql_scan(const char *document);
/* The names, with the separator between them. */
char *graphql_format(uint32_t operations, const char *separator);

/* For a body or a batch's element, and for the query of a GET. Both refuse in `fit` if false. */
bool graphql_fit_object(uint32_t allowed, json_t *object, struct request_fit *fit);
bool graphql_fit_url(uint32_t allowed, const char *query, struct request_fit *fit);
