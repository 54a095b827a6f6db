/* However the bytes are cut, a verdict once given stays the same. */
#include <assert.h>
#include <string.h>

#include "gateway/client_hello.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char name[HOST_NAME_SIZE];
    enum hello_status whole = client_hello_parse(data, size, name);
    assert(whole != HELLO_INCOMPLETE || size < CLIENT_HELLO_MAX_SIZE);

    for (size_t cut = CLIENT_HELLO_MIN_SIZE; cut < size; cut += 1 + size / 8) {
        char early_name[HOST_NAME_SIZE];
        enum hello_status early = client_hello_parse(data, cut, early_name);
        assert(early == HELLO_INCOMPLETE || early == whole);
        assert(early != HELLO_COMPLETE || !strcmp(name, early_name));
    }
    return 0;
}
