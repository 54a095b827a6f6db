// Makes the calls that it reads as JSON lines, and prints what each gives. drive.py does the same.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

import { Sandbox, SandboxError } from "bpfsbx";

let box;
const [processes, questions, events] = [[], [], []];
const digest = (data) => createHash("sha256").update(data).digest("hex");

const calls = {
  async start({ answers, follow, ...options }) {
    if (answers)
      options.onAsk = async (question) => {
        questions.push(question);
        if (!(question.target in answers)) throw new Error(question.target);
        return answers[question.target];
      };
    if (follow) options.onEvent = (event) => events.push(event);
    box = await Sandbox.start(options);
    return box.name;
  },
  async run({ command, max_output, ...options }) {
    const { stdoutBytes, stderrBytes, ...result } = await box.run(command, { ...options, maxOutput: max_output });
    return { ...result, stdout_bytes: digest(stdoutBytes), stderr_bytes: digest(stderrBytes) };
  },
  spawn: ({ command, max_output, ...options }) => processes.push(box.spawn(command, { ...options, maxOutput: max_output })) - 1,
  write: ({ process, text }) => void processes[process].stdin.write(text),
  async read({ process, stream, size }) {
    const source = processes[process][stream];
    if (!size) return text(source);
    for (;;) {
      const bytes = source.read(size);
      if (bytes) return String(bytes);
      await once(source, "readable");
    }
  },
  wait: ({ process }) => processes[process].wait(),
  kill: ({ process, signal }) => processes[process].kill(signal),
  diff: async ({ paths }) => (await box.diff(paths)).map(({ runsOutside, ...rest }) => ({ ...rest, runs_outside: runsOutside })),
  undo: ({ paths, force, dry_run }) => box.undo(paths, { force, dryRun: dry_run }),
  close: () => box.close().then(() => box.report),
  seen: () => ({ questions, events }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, options] = JSON.parse(line);
  try {
    console.log(JSON.stringify({ value: (await calls[name](options)) ?? null }));
  } catch (error) {
    if (!(error instanceof SandboxError)) throw error;
    console.log(JSON.stringify({ error: error.message }));
  }
}
