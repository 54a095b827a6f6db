#include "gateway/client_hello.h"

#include <string.h>

#include "base/cursor.h"

enum {
    RECORD_HANDSHAKE = 22,
    RECORD_MAX_SIZE = 16 * 1024,
    VERSION_MAJOR = 3,
    VERSION_MAX_MINOR = 4,
    HANDSHAKE_CLIENT_HELLO = 1,
    HANDSHAKE_HEADER_SIZE = 4,
    VERSION_AND_RANDOM_SIZE = 34,
    EXTENSION_SERVER_NAME = 0,
    NAME_TYPE_HOST = 0,
};

static bool may_be_tls(const uint8_t *bytes, size_t length)
{
    return (length < 1 || bytes[0] == RECORD_HANDSHAKE) &&
           (length < 2 || bytes[1] == VERSION_MAJOR) &&
           (length < 3 || bytes[2] <= VERSION_MAX_MINOR) &&
           (length < CLIENT_HELLO_MIN_SIZE || bytes[5] == HANDSHAKE_CLIENT_HELLO);
}

/* A second name is refused, since the server might use another one than the gateway checked. */
static bool read_only_name(struct cursor extension, char name[HOST_NAME_SIZE])
{
    struct cursor list = cursor_block(&extension, 2);
    uint32_t type = cursor_number(&list, 1);
    struct cursor text = cursor_block(&list, 2);
    return !*name && !list.overrun && !list.left && !extension.left && type == NAME_TYPE_HOST &&
           host_name_normalize((const char *)text.at, text.left, name);
}

static bool read_hello(struct cursor hello, char name[HOST_NAME_SIZE])
{
    cursor_take(&hello, VERSION_AND_RANDOM_SIZE);
    cursor_block(&hello, 1); /* session */
    cursor_block(&hello, 2); /* cipher suites */
    cursor_block(&hello, 1); /* compression methods */
    *name = '\0';
    if (!hello.left)
        return !hello.overrun;

    struct cursor extensions = cursor_block(&hello, 2);
    while (extensions.left) {
        uint32_t type = cursor_number(&extensions, 2);
        struct cursor extension = cursor_block(&extensions, 2);
        if (type == EXTENSION_SERVER_NAME && !read_only_name(extension, name))
            return false;
    }
    return !extensions.overrun && !hello.left;
}

static enum hello_status read_joined(const uint8_t *joined, size_t length,
                                     char name[HOST_NAME_SIZE])
{
    struct cursor message = {.at = joined, .left = length};
    cursor_take(&message, 1);
    size_t size = cursor_number(&message, HANDSHAKE_HEADER_SIZE - 1);
    if (size > CLIENT_HELLO_MAX_SIZE)
        return HELLO_MALFORMED;
    struct cursor hello = cursor_take(&message, size);
    if (message.overrun)
        return HELLO_INCOMPLETE;
    return !message.left && read_hello(hello, name) ? HELLO_COMPLETE : HELLO_MALFORMED;
}

enum hello_status client_hello_parse(const uint8_t *bytes, size_t length, char name[HOST_NAME_SIZE])
{
    if (!may_be_tls(bytes, length))
        return HELLO_NOT_TLS;
    bool is_full = length >= CLIENT_HELLO_MAX_SIZE;
    struct cursor records = {.at = bytes, .left = is_full ? CLIENT_HELLO_MAX_SIZE : length};
    uint8_t joined[CLIENT_HELLO_MAX_SIZE];
    size_t joined_length = 0;

    enum hello_status status = HELLO_INCOMPLETE;
    while (status == HELLO_INCOMPLETE) {
        uint32_t type = cursor_number(&records, 1);
        cursor_take(&records, 2);
        size_t size = cursor_number(&records, 2);
        if (!records.overrun && (type != RECORD_HANDSHAKE || !size || size > RECORD_MAX_SIZE))
            return HELLO_MALFORMED;
        struct cursor fragment = cursor_take(&records, size);
        if (records.overrun)
            return is_full ? HELLO_MALFORMED : HELLO_INCOMPLETE;
        memcpy(joined + joined_length, fragment.at, size);
        joined_length += size;
        status = read_joined(joined, joined_length, name);
    }
    return status;
}
