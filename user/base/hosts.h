/* The entries of /etc/hosts. */
#pragma once

#include <netinet/in.h>
#include <stdint.h>

#include "base/alloc.h"

struct host_entry {
    char *name;
    struct in6_addr address;
    uint32_t index; /* the address's route index; 0 for none */
};

typedef VECTOR(struct host_entry) host_list;

/* Appends the entries of text in /etc/hosts format. Malformed lines are skipped. */
void hosts_parse(const char *text, host_list *out);
/* Appends the entries of /etc/hosts, if it can be read. */
void hosts_read(host_list *out);
void host_list_free(host_list *hosts);
