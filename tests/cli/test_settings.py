"""Which of the user's settings carry over, as `check` shows it."""

import contextlib
import json
import os
import sqlite3

from policy_support import PolicyTest

TOKEN = "made-up-token-5c1e"
URL = "https://packages.example.com"
LOGIN = f"https://dev:{TOKEN}@packages.example.com"


class SettingsTest(PolicyTest):
    def settings(self, *options):
        """What carries over with its values, and what stays behind with the reasons."""
        self.result = self.check(*options)
        self.assertNotIn(TOKEN, json.dumps(self.result) + self.bpfsbx("check", *options).stdout)
        listed = self.result["settings"]
        return ([(each["name"], each["value"]) for each in listed if each["carried"]],
                {each["name"]: each["reason"] for each in listed if not each["carried"]})

    def registries(self):
        return [each["address"] for each in self.result["registries"]]


class Git(SettingsTest):
    def test_what_is_no_secret_or_program_carries_over(self):
        self.write(self.home / ".gitconfig", f"""
            [user]\nname = Old\nname = Dev\n[core]\nautocrlf = input\neditor = vi\n[pull]\nrebase
            [alias]\nco = checkout\nup = !sh x\nf = -c http.extraHeader={TOKEN} fetch
            [commit]\ngpgSign = true\n[github]\ntoken = {TOKEN}\n[credential "{LOGIN}"]\nhelper = store
            [url "{LOGIN}/"]\ninsteadOf = team:""")
        carried, left = self.settings()
        self.assertEqual(carried, [("user.name", "Dev"), ("core.autocrlf", "input"), ("pull.rebase", "true"),
                                   ("alias.co", "checkout"), (f"url.{URL}/.insteadof", "team:")])
        self.assertEqual(left, {"core.editor": "it runs a program", "alias.up": "it runs a program",
                                "alias.f": "it is not known to be harmless", "commit.gpgsign": "it needs your keys",
                                "github.token": "it may be a secret", f"credential.{URL}.helper": "it runs a program"})
        self.assertEqual(self.result["git_user_name"], "Dev")
        self.assertRegex(self.bpfsbx("check").stdout, r"(?s)carry over.*alias.co = checkout.*stay behind.*alias.up: it runs")

    def test_an_alias_that_may_hold_a_secret_stays_behind(self):
        self.write(self.home / ".gitconfig", f"""[alias]
            a = push -o ci.variable=X={TOKEN}\nb = '-c' http.extraheader={TOKEN} fetch
            c = push --push-option=x={TOKEN}\nd = fetch --server-option=password={TOKEN}
            e = log --oneline --format=%h\nf = push -o ci.skip""")
        carried, left = self.settings()
        self.assertEqual(list(dict(carried)), ["alias.e", "alias.f"])
        self.assertEqual(list(left), ["alias.a", "alias.b", "alias.c", "alias.d"])

    def test_the_ignore_and_attributes_files_become_readable(self):
        usual = self.write(self.home / ".config/git/attributes")
        named = self.write(self.home / "my patterns")
        self.assert_denied("read", named)
        self.write(self.home / ".gitconfig", "[core]\nexcludesFile = ~/my patterns")
        self.assertEqual(self.settings()[0], [("core.excludesfile", str(named)), ("core.attributesfile", str(usual))])
        self.assert_allowed("read", named)
        self.assert_denied("write", named)
        self.assertEqual(self.settings("--deny", named)[1], {"core.excludesfile": "the policy denies it"})

    def test_a_protected_configuration_in_the_workspace_names_the_ignore_file(self):
        ignore = self.write(self.home / ".gitignore_global", ".env.local")
        ignore.chmod(0o600)
        self.write("gitconfig", "[core]\nexcludesFile = ~/.gitignore_global")
        (self.home / ".gitconfig").symlink_to("project/gitconfig")
        self.assertEqual(self.settings()[0], [("core.excludesfile", str(ignore))])
        self.assert_allowed("read", ignore)
        self.assert_denied("read", ignore, "--unprotect=.git/config")
        self.assertIn("a task can change", self.exec_warnings("-q", "--unprotect=.git/config")[0])

    def test_a_filter_that_stays_behind_is_still_required(self):
        crypt = '[filter "crypt"]\nclean = encrypt\nsmudge = decrypt\n'
        self.write(self.home / ".gitconfig", crypt)
        self.write(".gitattributes", "# *.a filter=crypt\n*.b filter=crypt2\n")
        self.assertEqual((self.settings()[0], self.exec_warnings()), ([], []))
        self.write(".gitattributes", "*.secret filter=crypt\r\n")
        self.assertRegex(*self.exec_warnings("-q"), 'filter "crypt".*add such files unfiltered')
        self.write(self.home / ".gitconfig", crypt + "required = true")
        self.assertEqual(self.settings(), ([("filter.crypt.smudge", "cat"), ("filter.crypt.required", "true")],
                                           {"filter.crypt.clean": "it runs a program"}))
        self.assertRegex(*self.exec_warnings("-q"), 'filter "crypt".*will fail')
        self.assertEqual(self.exec_warnings("--read", "~/.gitconfig"), [])
        self.assertNotIn("filter.crypt.smudge", dict(self.settings("--read", "~/.gitconfig")[0]))
        self.write(".git/config", crypt)
        self.assertEqual(self.exec_warnings(), [])

    def test_git_lfs_keeps_its_clean_filter(self):
        self.write(self.home / ".gitconfig", """[filter "lfs"]\nclean = git-lfs clean -- %f
            smudge = git-lfs smudge -- %f\nprocess = git-lfs filter-process\nrequired = true""")
        self.write(".gitattributes", "*.bin filter=lfs diff=lfs merge=lfs -text\n")
        self.assertEqual(self.settings()[0], [("filter.lfs.clean", "git-lfs clean -- %f"), ("filter.lfs.smudge", "cat"),
                                              ("filter.lfs.required", "true")])
        self.assertEqual(self.exec_warnings(), [])

    def test_a_setting_opens_no_secret(self):
        def reason():
            self.assert_denied("read", self.key)
            reason = self.settings()[1]["core.excludesfile"]
            self.assertIn(reason, self.exec_warnings()[0])
            return reason

        self.write("shared.gitconfig", f"[core]\nexcludesFile = {self.key}")
        self.write(self.home / ".gitconfig", "[include]\npath = project/shared.gitconfig")
        self.assertIn("a task can change", reason())
        (self.work / "ignore").symlink_to(self.key)
        self.write(self.home / ".gitconfig", "[core]\nexcludesFile = ~/project/ignore")
        self.assertIn("symlink", reason())
        self.key.chmod(0o600)
        self.write(self.home / ".gitconfig", f"[core]\nexcludesFile = {self.key}")
        self.assertIn("private", reason())


class Registries(SettingsTest):
    def test_each_tools_file(self):
        for name, text, setting in [
            (".npmrc", f'; a\n@team:registry = "{LOGIN}/x" ; b\n//h/:_authToken={TOKEN}\n{TOKEN}==\n', "@team:registry"),
            (".yarnrc", f'"@team:registry" "{LOGIN}/x"\n', "@team:registry"),
            (".yarnrc.yml", f"npmScopes:\n  a:\n    npmRegistryServer: {LOGIN}/x\n    npmAuthToken: {TOKEN}\n",
             "npmScopes.a.npmRegistryServer"),
            (".bunfig.toml", f"[install]\nregistry = {{url = '{URL}/x', token = '{TOKEN}'}}\n", "install.registry.url"),
            (".config/pip/pip.conf", f"[global]\n  index_url: {URL}/x?key={TOKEN}\n", "global.index_url"),
            (".config/uv/uv.toml", f'extra-index-url = [ # a\n "{LOGIN}/x",\n]\n', "extra-index-url"),
            (".condarc", f"channels:\n- {URL}/t/{TOKEN}/x\n", "channels"),
            (".cargo/config.toml", f'a = """\nindex = "{TOKEN}"\n"""\n[registries."b"]\nindex = "{LOGIN}/x"\n',
             "registries.b.index"),
            (".config/go/env", f"GOPROXY={LOGIN}/x\n", "GOPROXY"),
            (".m2/settings.xml", f"<settings><!-- <a>{TOKEN} --><mirrors><mirror><url>\n<![CDATA[{LOGIN}/x]]>"
             f"</url></mirror></mirrors><servers><s><password>{TOKEN}</password></s></servers></settings>",
             "settings.mirrors.mirror.url"),
        ]:
            for saved in text, "\ufeff" + text.replace("\n", "\r\n"):
                with self.subTest(name, saved=saved):
                    path = self.write(self.home / name, saved)
                    self.addCleanup(path.unlink, missing_ok=True)
                    carried, _ = self.settings()
                    self.assertEqual((carried, self.registries(), self.result["warnings"]),
                                     ([(setting, f"{URL}/x")], [f"{URL}/x"], []))
            self.assert_denied("read", path)
            path.unlink()

    def test_variables(self):
        self.env.update(PIP_INDEX_URL=f"https://a@b:{TOKEN}@packages.example.com:8443/x@y", NPM_TOKEN=TOKEN,
                        GOPROXY=f"{LOGIN}/a|dev:{TOKEN}@b.example,direct", npm_config_ignore_scripts="true")
        self.assertEqual(self.settings(), ([("PIP_INDEX_URL", f"{URL}:8443/x@y"), ("GOPROXY", f"{URL}/a|b.example,direct"),
                                            ("npm_config_ignore_scripts", "true")], {"NPM_TOKEN": "it may be a secret"}))
        self.assertNotIn("GOPROXY", dict(self.settings("--env", "GOPROXY=off")[0]))

    def test_a_registry_that_stays_behind_gets_a_warning(self):
        for name, text, reason in [
            (".npmrc", f"registry=https://dev:{TOKEN}/x@packages.example.com", "password"),
            (".npmrc", f"registry={URL}".encode("utf-16"), "UTF-8"),
            (".npmrc", "#" * 300_000, "256 KiB"),
            (".config/uv/uv.toml", f'index-url = "{LOGIN}', "syntax"),
            (".config/uv/uv.toml", "a = " + "[" * 100_000, "syntax"),
            (".yarnrc.yml", f"a: [{TOKEN}", "syntax"),
        ]:
            with self.subTest(name, reason=reason):
                path = self.write(self.home / name, text)
                self.assertEqual(self.settings()[0], [])
                self.assertRegex(self.exec_warnings()[0], f"{name}.* stays behind.*{reason}")
            path.unlink()

    def test_only_a_plain_file_of_the_users_is_read(self):
        os.mkfifo(self.home / ".yarnrc")
        (self.work / "npmrc").symlink_to(self.write(self.root / "other", f"registry={URL}"))
        (self.home / ".npmrc").symlink_to("project/npmrc")
        self.assertEqual(self.settings()[0], [])
        self.assertEqual(len(self.result["warnings"]), 2)

    def test_a_granted_file_is_used_as_it_is(self):
        self.write(self.home / ".npmrc", f"registry={LOGIN}")
        self.assertEqual(self.settings("--read", "~/.npmrc"), ([("*", "granted whole")], {}))
        self.assertEqual(self.registries(), [URL])

    def test_a_token_from_a_variable_that_the_task_gets(self):
        self.write(self.home / ".npmrc", "//h/:_authToken=${NPM_TOKEN}")
        self.env["NPM_TOKEN"] = TOKEN
        self.assertEqual(self.settings()[0], [])
        self.assertEqual(self.settings("--env", "NPM_TOKEN")[0], [("//h/:_authToken", "${NPM_TOKEN}")])

    def test_an_address_in_a_variable(self):
        mirror = "<settings><mirrors><mirror><url>%s</url></mirror></mirrors></settings>"
        self.env.update(MIRROR=LOGIN, WORD=TOKEN)
        for name, text, expected in [
            (".npmrc", "registry=${MIRROR}/x", f"{URL}/x"),
            (".npmrc", "registry=https://dev:${WORD}@packages.example.com", URL),
            (".yarnrc.yml", "npmRegistryServer: '${UNSET:-%s}'" % URL, "${UNSET:-%s}" % URL),
            (".m2/settings.xml", mirror % "${env.MIRROR}", URL),
            (".npmrc", "registry=${UNSET}", None),
            (".npmrc", "registry=${WORD}", None),
            (".npmrc", "registry=%s/${WORD}/" % URL, None),
            (".m2/settings.xml", mirror % "${MIRROR}", None),
        ]:
            with self.subTest(text):
                path = self.write(self.home / name, text)
                self.assertEqual([value for _, value in self.settings()[0]], [expected] if expected else [])
                self.assertEqual(["uses a variable" in each for each in self.exec_warnings()], [] if expected else [True])
            path.unlink()
        path = self.write(self.home / ".npmrc", "registry=${MIRROR}")
        self.assertEqual(self.settings("--env", "MIRROR")[0], [("registry", "${MIRROR}")])
        path.rename(self.work / "npmrc")
        path.symlink_to("project/npmrc")
        self.assertEqual(self.settings()[0], [])

    def test_a_name_that_holds_a_token(self):
        self.write(self.home / ".config/mise/config.toml", f'[tools]\n"pipx:{LOGIN}/x" = {{version = "1"}}')
        self.assertEqual(self.settings(), ([], {f"tools.pipx:{URL}/x.version": "it may be a secret"}))

    def test_a_policy_that_names_another_file(self):
        self.write(self.home / ".npmrc", f"registry={URL}")
        self.assertIn("another registry may be used", self.exec_warnings("--env", "npm_config_userconfig=/dev/null")[0])

    def test_yarns_script_is_added_only_where_yarn_would_stop(self):
        def options():
            return [rule["target"] for rule in self.check("--profile=node")["rules"] if "NODE_OPTIONS=" in rule["target"]]

        self.assertEqual(options(), [])
        self.write(self.home / ".npmrc")
        self.env["NODE_OPTIONS"] = "--no-warnings"
        self.assertRegex(options()[0], r"=--require=\S+yarn.cjs --no-warnings$")
        self.write("package-lock.json")
        self.assertEqual(options(), [])
        self.env.update(NODE_OPTIONS="--require=/tmp/outer/bpfsbx-yarn.cjs -x", BPFSBX_YARN_HOME="/home/outer")
        self.assertEqual(options(), ["NODE_OPTIONS= -x"])

    def test_gradles_init_scripts_are_named(self):
        self.write(self.home / ".gradle/init.d/mirror.gradle")
        self.assertEqual(self.exec_warnings(), [])
        self.assertIn("init.d stays behind", self.exec_warnings("--profile", "java")[0])
        self.assertEqual(self.exec_warnings("--profile", "java", "--read", "~/.gradle/init.d"), [])

    def test_a_password_that_looks_like_a_port_and_a_path(self):
        for start in "123", "":
            self.write(self.home / ".npmrc", f"registry=https://dev:{start}/{TOKEN}@packages.example.com/")
            self.assertEqual(self.settings(), ([], {"registry": "its address cannot be told from its password"}))

    def test_condas_token_further_down_the_path(self):
        self.write(self.home / ".condarc", f"channels:\n- {URL}/conda/t/{TOKEN}/x\n")
        self.assertEqual(self.settings()[0], [("channels", f"{URL}/conda/x")])

    def test_nothing_carries_over_from_a_denied_file(self):
        for name, text in (".npmrc", f"registry={URL}"), (".gitconfig", "[user]\nname = Dev"):
            path = self.write(self.home / name, text)
            self.assertEqual(len(self.settings()[0]), 1)
            self.assertEqual(self.settings("--deny", path), ([], {"*": "the policy denies it"}))
            self.assertEqual((self.registries(), self.result["git_user_name"]), ([], None))
            self.assertEqual(self.exec_warnings("--deny", path), [])
            path.unlink()


class PreCommit(SettingsTest):
    def install(self, name, address, is_listed=True):
        cache = self.home / ".cache/pre-commit"
        config = self.write(cache / name / ".git/config", f'[remote "origin"]\n\turl = {address}\n')
        with contextlib.closing(sqlite3.connect(cache / "db.db")) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS repos (repo, ref, path, PRIMARY KEY (repo, ref))")
            if is_listed:
                database.execute("INSERT INTO repos VALUES (?, 'v1', ?)", (address, str(cache / name)))
        return config

    def test_hooks_stay_behind_if_an_address_holds_a_secret(self):
        self.write(".pre-commit-config.yaml")
        for address in f"{LOGIN}/hooks", f"https://{TOKEN}@packages.example.com/hooks", f"{URL}/hooks?key={TOKEN}":
            (self.home / ".cache/pre-commit/db.db").unlink(missing_ok=True)
            self.install("repo0", "ssh://git@packages.example.com/hooks")
            config = self.install("repo1", f"{URL}/hooks:@types/node@20")
            self.assertEqual(self.settings("--profile=go")[0], [("*", "the installed hooks")])
            self.assert_allowed("read", config, "--profile=go")
            self.install("repo1", address)
            self.assertEqual(self.settings("--profile=go")[0], [])
            self.assert_denied("read", config, "--profile=go")
            self.assertIn("db.db stays behind", self.exec_warnings("--profile=go")[0])

    def test_a_clone_that_the_database_does_not_list(self):
        self.assert_allowed("read", self.install("repo0", f"{URL}/hooks"), "--profile=go")
        self.assert_denied("read", self.install("repo1", f"{LOGIN}/hooks", is_listed=False), "--profile=go")
