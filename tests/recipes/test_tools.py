"""An MCP server and a browser."""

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
