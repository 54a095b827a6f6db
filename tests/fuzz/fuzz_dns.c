/* Any datagram gets no reply, or one that fits and repeats its id and question. */
#include <assert.h>
#include <string.h>

#include "base/host_name.h"
#include "gateway/dns_message.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dns_query query;
    int code = dns_parse_query(data, size, &query);
    if (code == DNS_IGNORE)
        return 0;

    char normal[HOST_NAME_SIZE];
    if (code == ns_r_noerror && query.is_host_name)
        assert(host_name_normalize(query.name, strlen(query.name), normal) &&
               !strcmp(normal, query.name));

    uint8_t reply[DNS_REPLY_SIZE];
    const uint8_t address[16] = {0};
    size_t length = dns_write_reply(&query, code, address, code ? 0 : sizeof(address), reply);
    assert(length <= sizeof(reply) && !memcmp(reply, data, 2));
    assert(!memcmp(reply + NS_HFIXEDSZ, data + NS_HFIXEDSZ, query.question_length));
    assert(dns_write_truncated(&query, reply) <= size);
    return 0;
}
