/* The resolver's settings: this machine's, or those in the text of a container's resolv.conf. */
#pragma once

#include "base/alloc.h"

struct resolv_conf {
    char *servers;              /* addresses with commas between; NULL for this machine's */
    string_list search_domains; /* without a dot at the end */
    unsigned ndots;
};

/* The text is NULL for this machine's. */
struct resolv_conf resolv_conf_read(const char *text);
