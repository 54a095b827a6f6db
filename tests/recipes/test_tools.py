"""An MCP server, a browser and package managers."""

import json

from stage import HOME, PRIVATE_KEY, TOOLS, RecipeTest

BROWSE = f"""
const {{chromium}} = require("{TOOLS}/playwright-core");
const server = require("http").createServer((_, response) => response.setHeader("Content-Type", "text/html")
    .end("<button onclick='this.textContent = 6 * 7'>Press</button>"));
server.listen(0, "127.0.0.1", async () => {{
    const browser = await chromium.launch({{executablePath: "/usr/bin/chromium"}});
    const page = await browser.newPage();
    await page.goto(`http://127.0.0.1:${{server.address().port}}/`);
    await page.click("button");
    console.log(await page.textContent("button"));
    await page.screenshot({{path: "shot.png"}});
    console.log(await page.goto("file://{HOME}/.ssh/id_ed25519").then(() => page.textContent("body"), () => "closed"));
    await browser.close();
    server.close();
}});
"""


class Tools(RecipeTest):
    def test_a_stdio_mcp_server(self):
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        messages = [{"id": 0, "method": "initialize", "params": hello}, {"method": "notifications/initialized"}]
        for number, path in enumerate([self.workspace / "README", self.key], 1):
            messages += [{"id": number, "method": "tools/call",
                          "params": {"name": "read_text_file", "arguments": {"path": str(path)}}}]
        lines = "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages)

        def results(done):
            answers = map(json.loads, self.assert_ok(done).stdout.splitlines())
            return {answer["id"]: answer["result"] for answer in answers}

        self.assertIn(PRIVATE_KEY, str(results(self.outside("mcp-server-filesystem /", lines))[2]))
        confined = results(self.inside("", "mcp-server-filesystem /", lines))
        self.assertEqual(confined[1]["content"][0]["text"], "a project\n")
        self.assertTrue(confined[2]["isError"])

    def test_playwright_with_chromium(self):
        self.write("browse.js", BROWSE)
        self.assertEqual(self.assert_ok(self.outside("node browse.js; rm shot.png")).stdout.split(), ["42", PRIVATE_KEY])
        done = self.assert_ok(self.inside("--profile node", "node browse.js"))
        self.assertEqual(done.stdout.split(), ["42", "closed"])
        self.assertTrue((self.workspace / "shot.png").read_bytes().startswith(b"\x89PNG"))


class PackageManagers(RecipeTest):
    """The user's own settings hold tokens, so they stay closed. Yarn stops at one it cannot read."""

    def setUp(self):
        super().setUp()
        self.write(HOME / ".npmrc", f"# {PRIVATE_KEY}\n")
        self.write(HOME / ".yarnrc.yml", "enableTelemetry: false\n")
        self.write("part/package.json", '{"name": "part", "version": "1.0.0"}')
        self.write("part/index.js", "console.log(6 * 7)")
        self.write("package.json", json.dumps({"name": "app", "version": "1.0.0", "dependencies": {"part": "file:part"},
                                               "scripts": {"test": "node -r part -e 0"}}))

    def install(self, manager, flags=""):
        return self.inside(f"--profile node {flags}", f"{manager} install && {manager} test && ! cat {HOME}/.npmrc")

    def test_pnpm(self):
        self.assertIn("\n42\n", self.assert_ok(self.install("pnpm")).stdout)

    def test_yarn_1(self):
        self.assertIn("EACCES", self.install("yarn").stderr)
        self.assertIn("\n42\n", self.assert_ok(self.install("yarn --no-default-rc")).stdout)

    def test_yarn_4(self):
        yarn = f"node {TOOLS}/berry/bin/yarn.js"
        self.assertIn(".yarnrc.yml", self.install(yarn).stdout)
        self.assertIn("\n42\n", self.assert_ok(self.install(yarn, "--env YARN_RC_FILENAME=.yarnrc.box.yml")).stdout)
