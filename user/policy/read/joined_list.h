/* Recognises several items that were written as one value, such as ".env, secrets". */
#pragma once

#include "base/alloc.h"
#include "base/error.h"

#define LIST_PUNCTUATION ",;\n"
#define LIST_SPACES " \t\r"

/* The items between separators, without the spaces, quotes and list dashes around them. */
string_list joined_list_split(const char *text, const char *separators);
/* The items as a YAML list or, if the origin starts with a flag, as that flag once for each. */
char *joined_list_format(const char *origin, const string_list *items);
/* Gives -EINVAL, with an error that shows what to write. */
int joined_list_refuse(const char *origin, const string_list *items, struct error *error);
