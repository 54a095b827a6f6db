#include "gateway/base64.h"

#include <openssl/evp.h>
#include <string.h>

#include "base/alloc.h"

void base64_encode(struct buffer *out, const char *text)
{
    size_t length = strlen(text);
    AUTO_FREE unsigned char *encoded = xcalloc(length / 3 + 2, 4);
    int size = EVP_EncodeBlock(encoded, (const unsigned char *)text, (int)length);
    buffer_add(out, encoded, (size_t)size);
}

bool base64_decode(struct buffer *out, const char *text, size_t length)
{
    AUTO_FREE unsigned char *decoded = xcalloc(length + 4, 1);
    EVP_ENCODE_CTX *decoder = EVP_ENCODE_CTX_new();
    if (!decoder)
        abort();
    int most = 0;
    int rest = 0;
    EVP_DecodeInit(decoder);
    bool is_valid =
        EVP_DecodeUpdate(decoder, decoded, &most, (const unsigned char *)text, (int)length) >= 0 &&
        EVP_DecodeFinal(decoder, decoded + most, &rest) >= 0;
    EVP_ENCODE_CTX_free(decoder);
    if (is_valid)
        buffer_add(out, decoded, (size_t)most + (size_t)rest);
    return is_valid;
}
