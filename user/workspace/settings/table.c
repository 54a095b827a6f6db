/* Which of the user's settings carry over into a sandbox: those that are no secret or program. */
#include <ctype.h>
#include <string.h>

#include "policy/pattern.h"
#include "workspace/settings/carry.h"

#define CONFIG CARRY_CONFIG
#define CARGO "${CARGO_HOME:-~/.cargo}"
#define GRADLE "${GRADLE_USER_HOME:-~/.gradle}"

const struct carry_source carry_sources[] = {
    {"npm", "${home}/.npmrc", ".npmrc", .filter = carry_npmrc, .variable = "NPM_CONFIG_USERCONFIG"},
    {"npm", CONFIG "/pnpm/rc", ".config/pnpm/rc", .filter = carry_npmrc},
    {"npm", CONFIG "/pnpm/auth.ini", ".config/pnpm/auth.ini", .filter = carry_npmrc},
    {"npm", CONFIG "/pnpm/config.yaml", ".config/pnpm/config.yaml", .filter = carry_yaml},
    {"npm", "${home}/.yarnrc", ".yarnrc", .filter = carry_yarnrc},
    {"yarn", "${home}/.yarnrc.yml", ".yarnrc.yml", .filter = carry_yaml},
    {"bun", "${home}/.bunfig.toml", ".bunfig.toml", .filter = carry_toml},
    {"pip", "${home}/.pip/pip.conf", ".pip/pip.conf", .filter = carry_pip_conf},
    {"pip", CONFIG "/pip/pip.conf", ".config/pip/pip.conf", .filter = carry_pip_conf,
     .variable = "PIP_CONFIG_FILE"},
    {"uv", CONFIG "/uv/uv.toml", ".config/uv/uv.toml", .filter = carry_toml,
     .variable = "UV_CONFIG_FILE", .is_variable_final = true},
    {"conda", "${home}/.condarc", ".condarc", .filter = carry_yaml, .variable = "CONDARC"},
    {"cargo", CARGO "/config.toml", ".cargo/config.toml", .filter = carry_toml, .profile = "rust",
     .in_cache = "cargo/config.toml", .is_found_above = true},
    {"cargo", CARGO "/config", ".cargo/config", .filter = carry_toml, .profile = "rust",
     .in_cache = "cargo/config", .is_found_above = true},
    {"go", CONFIG "/go/env", ".config/go/env", .filter = carry_assignments, .variable = "GOENV"},
    {"maven", "${home}/.m2/settings.xml", ".m2/settings.xml", .filter = carry_xml,
     .profile = "java", .in_cache = ".m2/settings.xml"},
    {"gradle", GRADLE "/gradle.properties", ".gradle/gradle.properties",
     .filter = carry_assignments, .profile = "java", .in_cache = ".gradle/gradle.properties"},
    {"gradle", GRADLE "/init.gradle", ".gradle/init.gradle", .profile = "java",
     .in_cache = ".gradle/init.gradle"},
    {"gradle", GRADLE "/init.gradle.kts", ".gradle/init.gradle.kts", .profile = "java",
     .in_cache = ".gradle/init.gradle.kts"},
    {"gradle", GRADLE "/init.d", ".gradle/init.d", .profile = "java", .in_cache = ".gradle/init.d"},
    {"mise", CONFIG "/mise/config.toml", ".config/mise/config.toml", .filter = carry_toml,
     .variable = "MISE_GLOBAL_CONFIG_FILE"},
    {0},
};

/*
 * The first row that matches decides. A name is its sections and key with dots between them, and is
 * compared in lower case and without "-" or "_", since the tools spell one setting in several ways.
 */
static const struct {
    const char *tool;
    enum carry_kind kind;
    const char *names; /* globs between spaces */
} keys[] = {
    {"git", CARRY_PATTERN_FILE, "core.excludesfile core.attributesfile"},
    {"git", CARRY_ALIAS, "alias.*"},
    {"git", CARRY_PLAIN,
     "user.name user.email user.useconfigonly author.name author.email committer.name "
     "committer.email core.autocrlf core.eol core.safecrlf core.whitespace core.ignorecase "
     "core.filemode core.symlinks core.quotepath core.abbrev core.commentchar core.commentstring "
     "core.protect* init.defaultbranch init.defaultobjectformat init.defaultrefformat pull.rebase "
     "pull.ff push.default push.autosetupremote push.followtags push.recursesubmodules "
     "push.useforceifincludes fetch.prune* fetch.all fetch.recursesubmodules *.fsckobjects "
     "merge.ff merge.conflictstyle merge.log merge.autostash merge.renormalize merge.rename* "
     "rebase.* rerere.* branch.autosetup* branch.sort tag.sort checkout.defaultremote "
     "clone.defaultremotename remote.pushdefault submodule.recurse clean.requireforce "
     "commit.cleanup commit.verbose apply.* am.threeway am.keepcr status.* stash.* grep.* "
     "diff.algorithm diff.rename* diff.context diff.colormoved* diff.mnemonicprefix diff.noprefix "
     "diff.indentheuristic diff.submodule diff.ignoresubmodules log.date log.decorate log.follow "
     "log.abbrevcommit format.pretty format.signoff pretty.* color.* column.* advice.* i18n.* "
     "help.autocorrect safe.* protocol.*allow url.http*.insteadof filter.*.required"},
    {"git", CARRY_SECRET, "*.extraheader *.cookiefile *.sslkey *.smtppass"},
    {"git", CARRY_NEEDS_KEY, "*.gpgsign user.signingkey gpg.* url.*"},
    {"git", CARRY_PROGRAM,
     "*.helper *.editor *.pager pager.* *.askpass *command *.cmd *.tool *.driver *.textconv "
     "filter.* hook.* core.hookspath core.fsmonitor diff.external *.difffilter init.templatedir"},

    /* pnpm and Yarn 1 use npm's names. */
    {"npm", CARRY_SECRET, "//* auth* *password key"},
    {"npm", CARRY_REGISTRY, "registry @*:registry registries.default registries.@*"},
    {"npm", CARRY_PLAIN,
     "ignorescripts install.ignorescripts ignoredepscripts ignorepnpmfile strictdepbuilds "
     "allowgit minreleaseage* minimumreleaseage* trustpolicy before strictssl audit auditlevel "
     "fund saveexact saveprefix packagelock enginestrict legacypeerdeps strictpeer* "
     "autoinstallpeers nodelinker shamefullyhoist installstrategy replaceregistryhost "
     "omitlockfileregistryresolved offline preferoffline initauthor* initlicense initversion"},
    {"npm", CARRY_PROGRAM, "scriptshell shell git editor browser nodeoptions initmodule yarnpath"},

    {"yarn", CARRY_REGISTRY, "npmregistryserver npmscopes.*.npmregistryserver"},
    {"yarn", CARRY_PLAIN,
     "enablescripts enabletelemetry enablehardenedmode enablestrictssl enableimmutableinstalls "
     "npmminimalagegate unsafehttpwhitelist nodelinker defaultsemverrangeprefix checksumbehavior"},
    {"yarn", CARRY_SECRET, "*npmauth*"},
    {"yarn", CARRY_PROGRAM, "yarnpath plugins*"},

    {"bun", CARRY_REGISTRY, "install.registry install.registry.url install.scopes.*.url"},
    {"bun", CARRY_SECRET, "install.scopes.*.*"},
    {"bun", CARRY_REGISTRY, "install.scopes.*"},
    {"bun", CARRY_PLAIN, "install.exact install.ignorescripts install.minimumreleaseage*"},

    {"pip", CARRY_REGISTRY, "*.indexurl *.extraindexurl *.findlinks"},
    {"pip", CARRY_PLAIN,
     "*.trustedhost *.noindex *.requirevirtualenv *.requirehashes *.onlybinary *.nobinary "
     "*.preferbinary *.uploadedpriorto *.timeout *.retries"},

    {"uv", CARRY_REGISTRY,
     "index.url indexurl extraindexurl findlinks pip.indexurl pip.extraindexurl pip.findlinks "
     "pythoninstallmirror"},
    {"uv", CARRY_PLAIN,
     "index.name index.default index.explicit index.format *indexstrategy *noindex *nobuild "
     "*onlybinary *requirehashes *excludenewer allowinsecurehost nativetls offline "
     "pythonpreference pythondownloads"},

    {"conda", CARRY_REGISTRY, "channels defaultchannels channelalias customchannels.*"},
    {"conda", CARRY_PLAIN, "channelpriority"},

    {"cargo", CARRY_REGISTRY, "registries.*.index source.*.registry"},
    {"cargo", CARRY_PLAIN,
     "registry.default registries.*.protocol source.*.replacewith source.*.directory "
     "source.*.localregistry net.offline net.retry build.jobs"},
    {"cargo", CARRY_PROGRAM, "*credentialprovider* *wrapper *.linker *.runner"},

    {"go", CARRY_REGISTRY_LIST, "goproxy"},
    {"go", CARRY_PLAIN, "goprivate gonoproxy gosumdb gonosumdb goinsecure govcs gotoolchain"},
    {"go", CARRY_PROGRAM, "goauth cc cxx gocacheprog"},

    {"maven", CARRY_SECRET, "settings.servers.* settings.proxies.*"},
    {"maven", CARRY_REGISTRY, "settings.mirrors.mirror.url settings.profiles.*repository.url"},
    {"maven", CARRY_PLAIN,
     "settings.mirrors.mirror.* settings.profiles.profile.id "
     "settings.profiles.profile.activation.* "
     "settings.profiles.profile.repositories.* settings.profiles.profile.pluginrepositories.* "
     "settings.activeprofiles.* settings.plugingroups.* settings.offline"},

    {"gradle", CARRY_PLAIN,
     "org.gradle.caching org.gradle.parallel org.gradle.daemon org.gradle.workers.max "
     "org.gradle.console org.gradle.dependency.verification"},

    {"mise", CARRY_PLAIN, "tools.*.version"},
    {"mise", CARRY_PROGRAM, "tools.*.postinstall tasks.* hooks.*"},
    {"mise", CARRY_UNKNOWN, "tools.*.*"},
    {"mise", CARRY_PLAIN, "tools.* settings.idiomaticversionfile*"},

    /* Variables that match none of these rows are not settings of a tool, and are not listed. */
    {"environment", CARRY_REGISTRY,
     "npmconfigregistry npmconfig@*:registry pnpmconfigregistry yarnregistry "
     "yarnnpmregistryserver corepacknpmregistry bunconfigregistry pipindexurl pipextraindexurl "
     "pipfindlinks uvindex uvdefaultindex uvindexurl uvextraindexurl "
     "uvpythoninstallmirror cargoregistries*index mvnwrepourl"},
    {"environment", CARRY_REGISTRY_LIST, "goproxy uvfindlinks"},
    {"environment", CARRY_PLAIN,
     "npmconfigignorescripts npmconfigminreleaseage npmconfigstrictssl yarnignorescripts "
     "yarnenablescripts yarnunsafehttpwhitelist piptrustedhost pipnoindex piprequirevirtualenv "
     "piprequirehashes piponlybinary uvindexstrategy uvinsecurehost uvexcludenewer uvnobuild "
     "cargoregistrydefault cargoregistries*protocol goprivate gonoproxy gosumdb gonosumdb "
     "goinsecure govcs"},
    {"environment", CARRY_SECRET,
     "npmtoken nodeauthtoken npmconfig*auth* yarnnpmauth* uvindex*password cargoregistr*token"},
};

static bool is_among(const char *globs, const char *name, size_t length)
{
    for (size_t span; *globs; globs += span + (globs[span] == ' ')) {
        span = strcspn(globs, " ");
        if (*globs != '*' && *globs != *name)
            continue;
        AUTO_FREE char *glob = xstrndup(globs, span);
        if (glob_matches(glob, name, length))
            return true;
    }
    return false;
}

static void add_plain(struct buffer *plain, const char *name)
{
    for (const char *at = name; *at; at++)
        if (*at != '-' && *at != '_')
            buffer_add_char(plain, (char)tolower((unsigned char)*at));
}

bool carry_name_is_among(const char *globs, const char *name)
{
    AUTO_BUFFER struct buffer plain = {0};
    add_plain(&plain, name);
    return is_among(globs, buffer_text(&plain), plain.length);
}

enum carry_kind carry_kind_of(const char *tool, const char *name)
{
    AUTO_BUFFER struct buffer plain = {0};
    add_plain(&plain, name);
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        if (!strcmp(keys[i].tool, tool) &&
            is_among(keys[i].names, buffer_text(&plain), plain.length))
            return keys[i].kind;
    return CARRY_UNKNOWN;
}
