// Runs commands in sandbox-runtime as an agent does, through its library, so Node starts only once.
// The argument is its configuration. Each line of input is a command as JSON, and each line of
// output a [status, stdout].
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

import { SandboxManager } from "@anthropic-ai/sandbox-runtime";

await SandboxManager.initialize(JSON.parse(process.argv[2]));
for await (const line of createInterface({ input: process.stdin })) {
  const wrapped = await SandboxManager.wrapWithSandbox(JSON.parse(line));
  const child = spawn(wrapped, { shell: true, stdio: ["ignore", "pipe", "inherit"] });
  const [output, [status]] = await Promise.all([text(child.stdout), once(child, "close")]);
  SandboxManager.cleanupAfterCommand();
  console.log(JSON.stringify([status, output]));
}
await SandboxManager.reset();
