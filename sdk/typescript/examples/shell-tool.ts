/** An agent's shell tool. Each argument is a script for it to run. */
import { Sandbox } from "bpfsbx";

const trusted = new Set(["docs.example.com:443"]);

/** Gives the text for the model, which learns from it what was refused and why. */
async function shell(box: Sandbox, script: string): Promise<string> {
  const result = await box.run(["bash", "-c", script], { timeout: 600, maxOutput: 30_000 });
  const denials = result.denials.map(
    ({ op, target, remedy }) => `[the sandbox denied ${op} ${target}; to allow: ${remedy ?? "nothing"}]`,
  );
  return [`${result.stdout}${result.stderr}[${result.reason}, status ${result.status}]`, ...denials].join("\n");
}

const box = await Sandbox.start({ onAsk: (question) => trusted.has(question.target) });
try {
  for (const script of process.argv.slice(2)) console.log(await shell(box, script));
} finally {
  await box.close();
}
