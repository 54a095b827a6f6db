#include "gateway/proxy.h"

#include <string.h>

#include "base/host_name.h"
#include "base/text.h"
#include "gateway/base64.h"

static bool entry_covers(const char *entry, size_t length, const char *name, uint16_t port)
{
    if (length == 1 && *entry == '*')
        return true;
    size_t lead = strspn(entry, "*.");
    char domain[1 + HOST_NAME_SIZE] = ".";
    uint16_t only_port = 0;
    return host_name_split(entry + lead, length - lead, domain + 1, &only_port) &&
           (!only_port || only_port == port) &&
           (!strcmp(name, domain + 1) || text_ends_with(name, domain));
}

bool proxy_applies(const struct proxy *proxy, const char *name, uint16_t port)
{
    static const char separators[] = ", \t";
    for (const char *at = proxy->bypassed; at && *(at += strspn(at, separators));) {
        size_t length = strcspn(at, separators);
        if (entry_covers(at, length, name, port))
            return false;
        at += length;
    }
    return proxy->host != NULL;
}

void proxy_write_connect(const struct proxy *proxy, const char *name, uint16_t port,
                         struct queue *out)
{
    AUTO_BUFFER struct buffer head = {0};
    buffer_printf(&head, "CONNECT %s:%u HTTP/1.1\r\nHost: %s:%u\r\n", name, port, name, port);
    if (proxy->login) {
        buffer_add_text(&head, "Proxy-Authorization: Basic ");
        base64_encode(&head, proxy->login);
        buffer_add_text(&head, "\r\n");
    }
    buffer_add_text(&head, "\r\n");
    queue_add(out, head.data, head.length);
}
