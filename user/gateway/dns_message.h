/* Parses DNS queries of one question, and writes replies of at most one address. */
#pragma once

#include <arpa/nameser.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    DNS_REPLY_SIZE = NS_PACKETSZ,
    DNS_IGNORE = -1,
};

struct dns_query {
    uint16_t id;
    uint16_t flags;
    uint16_t type;
    uint16_t udp_size;           /* the longest datagram that the client takes */
    char name[NS_MAXCDNAME * 4]; /* lower case; other bytes than a host name's are \DDD */
    bool is_host_name;           /* `name` is not the root and needed no escapes */
    uint8_t question[NS_MAXCDNAME + NS_QFIXEDSZ]; /* as sent, since clients check its case */
    size_t question_length;
};

/* Returns ns_r_noerror, the code to refuse with, or DNS_IGNORE if no reply should be sent. */
int dns_parse_query(const uint8_t *bytes, size_t length, struct dns_query *out);

/* Both give the reply's length. An address of length 0 makes a reply with no record. */
size_t dns_write_reply(const struct dns_query *query, int code, const void *address,
                       size_t address_length, uint8_t out[DNS_REPLY_SIZE]);
size_t dns_write_truncated(const struct dns_query *query, uint8_t out[DNS_REPLY_SIZE]);
