#include "sandbox/gateway/java_store.h"

#include <stdint.h>
#include <string.h>

#include "base/base64.h"

#define FIRST_LINE "-----BEGIN CERTIFICATE-----"
/* Whole DER values, from RFC 7292. */
#define VERSION_3 "\x02\x01\x03"
#define OID_DATA "\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01"
#define OID_CERT_BAG "\x06\x0b\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01\x03"
#define OID_X509 "\x06\x0a\x2a\x86\x48\x86\xf7\x0d\x01\x09\x16\x01"

enum {
    HEAD_BYTES = 4, /* a tag and a length of 256 to 65,535 */
};

enum der_tag {
    OCTET_STRING = 0x04,
    SEQUENCE = 0x30,
    EXPLICIT_0 = 0xa0,
};

/* Java trusts only a bag with this attribute: 2.16.840.1.113894.746875.1.1, for any usage. */
static const char trusted[] =
    "\x31\x18\x30\x16\x06\x0c\x60\x86\x48\x01\x86\xf9\x66\xad\xca\x7b\x01\x01"
    "\x31\x06\x06\x04\x55\x1d\x25\x00";

/* Replaces the bytes with one DER value that holds `before` and then them. */
static void wrap(struct buffer *bytes, enum der_tag tag, const char *before)
{
    struct buffer value = {0};
    size_t length = strlen(before) + bytes->length;
    buffer_add_char(&value, (char)tag);
    unsigned digits = 1;
    while (digits < sizeof(length) && length >> 8 * digits)
        digits++;
    if (length >= 0x80)
        buffer_add_char(&value, (char)(0x80 | digits));
    while (digits--)
        buffer_add_char(&value, (char)(length >> 8 * digits));
    buffer_add_text(&value, before);
    buffer_add(&value, buffer_text(bytes), bytes->length);
    buffer_free(bytes);
    *bytes = value;
}

static void wrap_as(struct buffer *bytes, const char *type)
{
    wrap(bytes, OCTET_STRING, "");
    wrap(bytes, EXPLICIT_0, "");
    wrap(bytes, SEQUENCE, type);
}

static void add_bag(struct buffer *out, const char *certificate, size_t length)
{
    AUTO_BUFFER struct buffer bag = {0};
    buffer_add(&bag, certificate, length);
    wrap_as(&bag, OID_X509);
    wrap(&bag, EXPLICIT_0, "");
    buffer_add(&bag, trusted, sizeof(trusted) - 1);
    wrap(&bag, SEQUENCE, OID_CERT_BAG);
    buffer_add(out, bag.data, bag.length);
}

/* Copies each certificate that starts `gap` bytes after the mark. Its length takes two bytes. */
static void add_marked(struct buffer *out, const struct buffer *store, const char *mark, size_t gap)
{
    const char *at = buffer_text(store);
    const char *end = at + store->length;
    while ((at = memmem(at, (size_t)(end - at), mark, strlen(mark)))) {
        at += strlen(mark);
        if ((size_t)(end - at) < gap + HEAD_BYTES)
            return;
        const uint8_t *head = (const uint8_t *)at + gap;
        size_t length = HEAD_BYTES + ((size_t)head[2] << 8 | head[3]);
        if (head[0] != SEQUENCE || head[1] != 0x82 || length > (size_t)(end - at) - gap)
            continue;
        add_bag(out, at + gap, length);
        at += gap + length;
    }
}

void java_store_write(const char *pem, const struct buffer *cacerts, struct buffer *out)
{
    while ((pem = strstr(pem, FIRST_LINE))) {
        AUTO_BUFFER struct buffer der = {0};
        pem += strlen(FIRST_LINE);
        if (base64_add_decoded(&der, pem, strcspn(pem, "-")) && *buffer_text(&der) == SEQUENCE)
            add_bag(out, der.data, der.length);
    }
    /* JKS puts a 32-bit length after the type. PKCS #12 wraps the certificate in two values. */
    add_marked(out, cacerts, "\x05X.509", sizeof(uint32_t));
    add_marked(out, cacerts, OID_X509, (size_t)2 * HEAD_BYTES);
    wrap(out, SEQUENCE, "");
    wrap_as(out, OID_DATA);
    wrap(out, SEQUENCE, "");
    wrap_as(out, OID_DATA);
    wrap(out, SEQUENCE, VERSION_3);
}
