/* The grammar of destinations and ports. */
#pragma once

#include "base/error.h"
#include "policy/model.h"

enum destination_kind {
    DESTINATION_ADDRESS,
    DESTINATION_LOCALHOST,
    DESTINATION_NAME,
    DESTINATION_UNIX,
    DESTINATION_ABSTRACT,
};

struct destination {
    enum destination_kind kind;
    uint8_t protocols;   /* enum net_protocol; 0 if no scheme says */
    uint16_t first_port; /* 0 if none is given */
    uint16_t last_port;
    struct in6_addr prefix;
    uint8_t prefix_length;
    char name[256]; /* as in struct name_rule */
    bool wildcard;
    bool plain_http;
    const char *socket; /* its path or abstract name; points into the text */
};

enum {
    PORT_DNS = 53,
    PORT_HTTP = 80,
    PORT_HTTPS = 443,
};

int destination_parse(const char *text, struct destination *out, struct error *error);
/* "8000" or "8000-8100". */
int ports_parse(const char *text, uint16_t *first, uint16_t *last, struct error *error);

extern const struct in6_addr ipv4_loopback;
