#include "snapshot/runs_outside_names.h"

#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"

/* Each pattern matches at any depth, and covers all beneath what it matches. The first row wins. */
static const struct {
    const char *kind;
    const char *patterns;
} kinds[] = {
    {"git hook", ".git/hooks .git/modules/*/hooks .husky .githooks lefthook.y*ml .lefthook* "
                 ".pre-commit-config.yaml .lintstagedrc* lint-staged.config.*"},
    {"git configuration",
     ".git/config .git/config.worktree .git/modules/*/config .gitmodules "
     ".git/commondir .git/worktrees/*/commondir .git/worktrees/*/config.worktree "
     ".git/info/attributes .gitattributes .git/rebase-merge/git-rebase-todo"},
    {"CI configuration", ".github/workflows .github/actions .gitlab-ci.yml .circleci .buildkite "
                         ".travis.yml Jenkinsfile azure-pipelines.yml bitbucket-pipelines.yml .ci"},
    {"build file",
     "Makefile makefile GNUmakefile *.mk CMakeLists.txt *.cmake meson.build configure configure.ac "
     "Makefile.am Makefile.in [Jj]ustfile Taskfile.y*ml Rakefile Gemfile *.gemspec setup.py "
     "setup.cfg pyproject.toml tox.ini noxfile.py build.rs Cargo.toml *.gradle *.gradle.kts "
     "gradlew gradle/wrapper pom.xml mvnw .mvn build.sbt mix.exs BUILD BUILD.bazel *.bzl .bazelrc "
     "*.csproj "
     "Directory.Build.* binding.gyp composer.json Dockerfile* Containerfile *compose.y*ml "
     "Vagrantfile *.nix build.zig"},
    {"list of dependencies, which an install fetches and runs",
     "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml pnpm-workspace.yaml yarn.lock bun.lock* "
     "requirements*.txt uv.lock poetry.lock Pipfile* Cargo.lock go.mod go.work Gemfile.lock"},
    {"tool configuration that is code",
     "*.config.[jt]s *.config.[cm][jt]s .*rc.js .*rc.[cm]js .pnpmfile.cjs .pnp.cjs [Gg]ulpfile.* "
     "Gruntfile.* conftest.py sitecustomize.py usercustomize.py *.pth .envrc .Rprofile .gdbinit "
     ".lldbinit .dir-locals.el .nvim.lua .exrc"},
    {"tool configuration that names programs",
     ".npmrc .yarnrc .yarnrc.yml .cargo/config* rust-toolchain* .tool-versions *mise.toml "
     "pytest.ini .eslintrc* .prettierrc* .babelrc* .vscode .idea .devcontainer .claude .cursor "
     ".codex .gemini .mcp.json"},
    {"compiled Python, which is run in place of its source", "__pycache__/*.pyc"},
};

/* fnmatch(3) is slow, and a large change asks about every pattern for every file. */
static bool may_match(const char *pattern, const char *path)
{
    if (*pattern != '*')
        return *pattern == '[' || *pattern == *path;
    char start[4] = "";
    size_t length = strcspn(pattern + 1, "*[");
    memcpy(start, pattern + 1, length < sizeof(start) ? length : sizeof(start) - 1);
    return strstr(path, start) != NULL;
}

static bool matches_at_any_depth(const char *pattern, const char *path)
{
    for (const char *rest = path; rest; rest = strchr(rest, '/'), rest += rest != NULL)
        if (may_match(pattern, rest) && !fnmatch(pattern, rest, FNM_PATHNAME | FNM_LEADING_DIR))
            return true;
    return false;
}

const char *runs_outside_kind_of(const char *path)
{
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        AUTO_FREE char *patterns = xstrdup(kinds[i].patterns);
        for (char *rest = patterns; rest;)
            if (matches_at_any_depth(strsep(&rest, " "), path))
                return kinds[i].kind;
    }
    return NULL;
}
