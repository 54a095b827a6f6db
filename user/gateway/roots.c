#include "gateway/roots.h"

#include <openssl/err.h>
#include <openssl/x509.h>
#include <string.h>

#include "base/alloc.h"
#include "gateway/base64.h"

struct roots {
    const char *pem;                /* what is not yet decoded */
    VECTOR(struct buffer) unparsed; /* DER; emptied as each goes into the store */
};

struct roots *roots_new(const char *pem)
{
    struct roots *roots = xcalloc(1, sizeof(*roots));
    roots->pem = pem;
    return roots;
}

static void decode_all(struct roots *roots)
{
    static const char first_line[] = "-----BEGIN CERTIFICATE-----";
    while (roots->pem && (roots->pem = strstr(roots->pem, first_line))) {
        roots->pem += strlen(first_line);
        base64_decode(VECTOR_PUSH(&roots->unparsed), roots->pem, strcspn(roots->pem, "-"));
    }
}

/* Stores each root in whose bytes the name occurs, or for NULL every root. */
static void store_roots(struct roots *roots, const X509_NAME *name, X509_STORE *store)
{
    const unsigned char *wanted = (const unsigned char *)"";
    size_t length = 0;
    if (name && !X509_NAME_get0_der(name, &wanted, &length))
        return;
    VECTOR_FOR_EACH (der, &roots->unparsed) {
        if (!der->length || !memmem(der->data, der->length, wanted, length))
            continue;
        const unsigned char *bytes = (const unsigned char *)der->data;
        X509 *root = d2i_X509(NULL, &bytes, (long)der->length);
        if (root)
            X509_STORE_add_cert(store, root);
        X509_free(root);
        buffer_free(der);
    }
}

static bool verifies(X509_STORE *store, X509_STORE_CTX *verification)
{
    X509_STORE_CTX *trial = X509_STORE_CTX_new();
    bool is_valid = trial &&
                    X509_STORE_CTX_init(trial, store, X509_STORE_CTX_get0_cert(verification),
                                        X509_STORE_CTX_get0_untrusted(verification)) &&
                    X509_VERIFY_PARAM_set1(X509_STORE_CTX_get0_param(trial),
                                           X509_STORE_CTX_get0_param(verification)) &&
                    X509_verify_cert(trial) == 1;
    X509_STORE_CTX_free(trial);
    return is_valid;
}

int roots_verify(X509_STORE_CTX *verification, void *context)
{
    struct roots *roots = context;
    X509_STORE *store = X509_STORE_CTX_get0_store(verification);
    STACK_OF(X509) *chain = X509_STORE_CTX_get0_untrusted(verification);
    decode_all(roots);
    for (int i = 0; i < sk_X509_num(chain); i++)
        store_roots(roots, X509_get_issuer_name(sk_X509_value(chain, i)), store);
    if (verifies(store, verification))
        return 1;
    /* The name may be encoded otherwise in its root, or the bundle may hold an intermediate. */
    store_roots(roots, NULL, store);
    ERR_clear_error();
    return X509_verify_cert(verification);
}
