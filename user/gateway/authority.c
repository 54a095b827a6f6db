#include "gateway/authority.h"

#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"

enum {
    DAY_SECONDS = 24 * 60 * 60,
    AUTHORITY_DAYS = 10 * 365,
    LEAF_DAYS = 365,
    KEPT_LEAVES = 64,
    MAX_COMMON_NAME = 64,
};

struct leaf {
    char *name;
    X509 *certificate;
};

struct authority {
    EVP_PKEY *key;
    X509 *certificate;
    EVP_PKEY *leaf_key; /* one for all names; made on first use */
    struct leaf leaves[KEPT_LEAVES];
    size_t issued;
};

struct extension {
    int id;
    const char *value;
};

static bool add_name_part(X509_NAME *name, const char *field, const char *value)
{
    return X509_NAME_add_entry_by_txt(name, field, MBSTRING_ASC, (const unsigned char *)value, -1,
                                      -1, 0);
}

static bool add_extensions(X509 *certificate, X509 *issuer, const struct extension *extensions)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    for (; extensions->value; extensions++) {
        X509_EXTENSION *made =
            X509V3_EXT_nconf_nid(NULL, &context, extensions->id, extensions->value);
        bool added = made && X509_add_ext(certificate, made, -1);
        X509_EXTENSION_free(made);
        if (!added)
            return false;
    }
    return true;
}

/* The first certificate is the authority's own, and is self-signed. */
static X509 *issue(const struct authority *authority, EVP_PKEY *key, const char *common_name,
                   long days, const struct extension *extensions)
{
    X509 *certificate = X509_new();
    X509 *issuer = authority->certificate ? authority->certificate : certificate;
    uint64_t serial = 0;
    if (certificate && RAND_bytes((unsigned char *)&serial, sizeof(serial)) == 1 &&
        X509_set_version(certificate, X509_VERSION_3) &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
        X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY_SECONDS) &&
        X509_gmtime_adj(X509_getm_notAfter(certificate), days * DAY_SECONDS) &&
        add_name_part(X509_get_subject_name(certificate), "O", "bpfsbx") &&
        (strlen(common_name) > MAX_COMMON_NAME ||
         add_name_part(X509_get_subject_name(certificate), "CN", common_name)) &&
        X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
        X509_set_pubkey(certificate, key) && add_extensions(certificate, issuer, extensions) &&
        X509_sign(certificate, authority->key, EVP_sha256()))
        return certificate;
    X509_free(certificate);
    return NULL;
}

struct authority *authority_new(void)
{
    static const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
        {NID_key_usage, "critical,keyCertSign,cRLSign"},
        {NID_subject_key_identifier, "hash"},
        {0},
    };
    /* A nested sandbox trusts two of these CAs, so their names must differ. */
    uint32_t mark = 0;
    if (RAND_bytes((unsigned char *)&mark, sizeof(mark)) != 1)
        return NULL;
    AUTO_FREE char *name = xasprintf("bpfsbx sandbox CA %08x", mark);
    AUTO_FREE struct authority *authority = xcalloc(1, sizeof(*authority));
    if ((authority->key = EVP_EC_gen("P-256")))
        authority->certificate = issue(authority, authority->key, name, AUTHORITY_DAYS, extensions);
    return authority->certificate ? TAKE_PTR(authority) : NULL;
}

char *authority_pem(const struct authority *authority)
{
    BIO *memory = BIO_new(BIO_s_mem());
    if (!memory || !PEM_write_bio_X509(memory, authority->certificate))
        abort();
    char *text = NULL;
    long length = BIO_get_mem_data(memory, &text);
    char *pem = xstrndup(text, (size_t)length);
    BIO_free(memory);
    return pem;
}

static X509 *find_leaf(struct authority *authority, const char *name)
{
    for (const struct leaf *leaf = authority->leaves; leaf < authority->leaves + KEPT_LEAVES;
         leaf++)
        if (leaf->certificate && !strcmp(leaf->name, name) &&
            X509_cmp_current_time(X509_get0_notAfter(leaf->certificate)) > 0)
            return leaf->certificate;

    AUTO_FREE char *alternative = xasprintf("DNS:%s", name);
    const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid"},
        {NID_subject_alt_name, alternative},
        {0},
    };
    struct leaf *oldest = &authority->leaves[authority->issued++ % KEPT_LEAVES];
    free(oldest->name);
    X509_free(oldest->certificate);
    oldest->name = xstrdup(name);
    return oldest->certificate = issue(authority, authority->leaf_key, name, LEAF_DAYS, extensions);
}

bool authority_certify(struct authority *authority, const char *name, SSL *connection)
{
    if (!authority->leaf_key && !(authority->leaf_key = EVP_EC_gen("P-256")))
        return false;
    X509 *leaf = find_leaf(authority, name);
    return leaf && SSL_use_cert_and_key(connection, leaf, authority->leaf_key, NULL, 1) == 1;
}
