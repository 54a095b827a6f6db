/* Finds the server name in the first bytes of a TLS connection. */
#pragma once

#include "base/host_name.h"

enum {
    CLIENT_HELLO_MAX_SIZE = 32 * 1024, /* with its record headers */
    CLIENT_HELLO_MIN_SIZE = 6,         /* fewer bytes cannot tell TLS from other protocols */
};

enum hello_status {
    HELLO_INCOMPLETE,
    HELLO_NOT_TLS,
    HELLO_MALFORMED,
    HELLO_COMPLETE,
};

/* The hello may span records. With HELLO_COMPLETE, name is set: empty if the hello has none. */
enum hello_status client_hello_parse(const uint8_t *bytes, size_t length,
                                     char name[HOST_NAME_SIZE]);
