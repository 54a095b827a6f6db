#include "base/credential_path.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"

/* clang-format off */
const char *const credential_home_paths[] = {
    ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".oci", ".password-store", ".pki",
    ".mozilla", ".netrc", ".git-credentials", ".npmrc", ".yarnrc.yml", ".pypirc", ".pgpass",
    ".my.cnf", ".s3cfg", ".boto", ".vault-token", ".Xauthority", ".config/gh", ".config/hub",
    ".config/glab-cli", ".config/gcloud", ".config/op", ".config/rclone", ".config/sops",
    ".config/github-copilot", ".config/google-chrome", ".config/chromium",
    ".config/git/credentials", ".config/pip/pip.conf", ".pip/pip.conf",
    ".config/containers/auth.json", ".config/pnpm/rc", ".local/share/keyrings",
    ".cache/huggingface/token", ".cargo/credentials.toml", ".gem/credentials", ".m2/settings.xml",
    ".m2/settings-security.xml", ".gradle/gradle.properties", ".composer/auth.json",
    ".codex/auth.json", ".claude/.credentials.json", ".terraform.d/credentials.tfrc.json",
};
const size_t credential_home_path_count = ARRAY_SIZE(credential_home_paths);

static const char *const system_paths[] = {
    "etc/shadow", "etc/shadow-", "etc/gshadow", "etc/gshadow-", "etc/sudoers", "etc/sudoers.d",
    "etc/ssh", "etc/ssl/private",
};

static const char *const names[] = {
    ".htpasswd", ".*_history", ".env", ".env.*", ".envrc", ".secrets", "secrets", "credentials",
    ".credentials", "token", "id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "*.pem", "*.key",
    "*.p12", "*.pfx", "*.jks", "*.keystore", "*.keytab", "*.kdbx", "*.token", "*.tfstate",
    "*credentials*.json", "credentials.toml", "credentials.y*ml", "*secret*.json", "*secret*.y*ml",
    "*secret*.txt", "*token.json", "*token.txt", "kubeconfig", "krb5cc_*",
};
/* clang-format on */

/* Public certificates and templates. */
static const char *const exceptions[] = {
    "cacert.pem",      "cert.pem",     "ca.pem",      "ca-*.pem",
    "*-ca-bundle.pem", ".env.example", ".env.sample",
};

/* Published code, whatever its files are called. */
static const char *const public_trees[] = {"node_modules", "site-packages", "dist-packages"};

static const char *find_glob(const char *name, size_t length, const char *const *globs,
                             size_t count)
{
    for (size_t i = 0; i < count; i++) {
        /* Most fail on the first or last byte, and a log may hold millions of names. */
        char first = globs[i][0];
        char last = first == '*' ? globs[i][strlen(globs[i]) - 1] : '*';
        if ((first == '*' || first == name[0]) && (last == '*' || last == name[length - 1]) &&
            !fnmatch(globs[i], name, 0))
            return globs[i];
    }
    return NULL;
}

/* The listed path that starts at this part of a path, or NULL. */
static const char *find_path(const char *part, const char *const *paths, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (path_covers(paths[i], part))
            return paths[i];
    return NULL;
}

struct credential_match credential_path_match(const char *path)
{
    if (path_covers("/etc/ssl/certs", path))
        return (struct credential_match){0};
    for (const char *part = path; *(part += strspn(part, "/"));) {
        /* At any depth, since a copy of a home or of /etc holds the same secrets. */
        const char *listed =
            *part == '.' ? find_path(part, credential_home_paths, credential_home_path_count)
                         : find_path(part, system_paths, ARRAY_SIZE(system_paths));
        if (listed)
            return (struct credential_match){(size_t)(part - path) + strlen(listed),
                                             path_name(listed)};

        char name[NAME_MAX + 1];
        size_t length = strcspn(part, "/");
        size_t kept = length < NAME_MAX ? length : NAME_MAX;
        *(char *)mempcpy(name, part, kept) = '\0';
        part += length;
        if (find_glob(name, kept, public_trees, ARRAY_SIZE(public_trees)))
            break;
        const char *glob = find_glob(name, kept, names, ARRAY_SIZE(names));
        if (glob && !find_glob(name, kept, exceptions, ARRAY_SIZE(exceptions)))
            return (struct credential_match){(size_t)(part - path), glob};
    }
    return (struct credential_match){0};
}

bool credential_path_is_parent(const char *path)
{
    for (const char *dot = path; (dot = strstr(dot, "/."));) {
        dot++;
        for (size_t i = 0; i < credential_home_path_count; i++)
            if (path_covers(dot, credential_home_paths[i]))
                return true;
    }
    return path_covers(path, "/etc/ssl");
}
