/** A sandbox that stays, through `bpfsbx start`. */
import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readlink } from "node:fs/promises";
import { resolve } from "node:path";
import type { Readable } from "node:stream";

import { followLog, type LogEvent, type Question, type Result, SandboxError } from "./events.js";
import { Process } from "./process.js";

const MAX_OUTPUT = 64 << 20;

export interface SandboxOptions {
  workspace?: string;
  profiles?: readonly string[];
  policies?: readonly string[];
  read?: readonly string[];
  write?: readonly string[];
  deny?: readonly string[];
  net?: readonly string[];
  env?: Readonly<Record<string, string>>;
  name?: string;
  /** In seconds, for the whole sandbox. */
  timeout?: number;
  /** Decides on each connection to a name that no rule mentions. Only `true` allows. */
  onAsk?: (question: Question) => boolean | Promise<boolean>;
  /** Gets each line of the log. */
  onEvent?: (event: LogEvent) => void;
  /** Further words for `bpfsbx start`. */
  options?: readonly string[];
  executable?: string;
}

export interface SpawnOptions {
  /** It starts at the workspace. */
  cwd?: string;
  env?: Readonly<Record<string, string>>;
  /** In seconds. */
  timeout?: number;
}

export interface RunOptions extends SpawnOptions {
  input?: string | Uint8Array;
  maxOutput?: number;
}

function flags(name: string, values: readonly (string | undefined)[] = []): string[] {
  return values.flatMap((value) => (value === undefined ? [] : [`${name}=${value}`]));
}

function commonFlags({ env = {}, timeout }: SpawnOptions): string[] {
  if (timeout !== undefined && !(timeout > 0)) throw new RangeError("a time limit must be above 0");
  // Not through the client's own environment, where LD_PRELOAD would act outside the sandbox.
  const variables = Object.entries(env).map(([name, value]) => `--env=${name}=${value}`);
  return timeout ? [...variables, `--timeout=${Math.ceil(timeout * 1000)}ms`] : variables;
}

function startFlags(options: SandboxOptions, workspace: string): string[] {
  return [
    ...flags("--workspace", [workspace]),
    ...flags("--profile", options.profiles),
    ...flags("--policy", options.policies),
    ...flags("--read", options.read),
    ...flags("--write", options.write),
    ...flags("--deny", options.deny),
    ...flags("--net", options.net),
    ...flags("--name", [options.name]),
    ...commonFlags(options),
    ...(options.onAsk ? ["--ask"] : []),
    ...(options.options ?? []),
    ...(options.onAsk || options.onEvent ? ["--log=/dev/fd/3"] : []),
  ];
}

/** A sandbox, which ends with `close` or with this process. */
export class Sandbox {
  name = "";
  readonly workspace: string;
  /** What bpfsbx has printed, such as its summary at the end. */
  report = "";
  private executable: string;
  private readonly launcher: ChildProcess;
  private readonly ended: Promise<unknown>;

  private constructor(private readonly options: SandboxOptions) {
    this.workspace = resolve(options.workspace ?? ".");
    this.executable = options.executable ?? "bpfsbx";
    // It ends when its standard input closes, as that does when this process dies.
    this.launcher = spawn(this.executable, ["start", "--foreground", ...startFlags(options, this.workspace)], {
      stdio: ["pipe", "pipe", "pipe", "pipe"],
      detached: true,
    });
    this.launcher.stderr?.setEncoding("utf8").on("data", (text: string) => (this.report += text));
    void followLog(this.launcher.stdio[3] as Readable, (event) => {
      if (event.event === "ask") void this.answer(event);
      options.onEvent?.(event);
    });
    this.ended = once(this.launcher, "close").catch((error: Error) => {
      this.report = `cannot run ${this.executable}: ${error.message}; install bpfsbx, or give \`executable\``;
    });
  }

  static async start(options: SandboxOptions = {}): Promise<Sandbox> {
    const sandbox = new Sandbox(options);
    const printed = once(sandbox.launcher.stdout as Readable, "data").then(([line]) => String(line).trim());
    sandbox.name = await Promise.race([printed, sandbox.ended.then(() => "")]);
    if (!sandbox.name) throw new SandboxError(sandbox.report.trim() || "bpfsbx ended without a word");
    // PATH may lead into the workspace, as under `npm run`, so it is not searched once a task has run.
    sandbox.executable = await readlink(`/proc/${String(sandbox.launcher.pid)}/exe`);
    return sandbox;
  }

  private async answer(event: LogEvent): Promise<void> {
    const { id, op, target, comm } = event as unknown as Question;
    let verdict = "deny";
    try {
      if ((await this.options.onAsk?.({ id, op, target, comm })) === true) verdict = "allow";
    } catch (error) {
      process.emitWarning(`onAsk failed, so ${target} is denied: ${String(error)}`);
    }
    // This fails if the question has lapsed, which leaves nothing to do.
    execFile(this.executable, ["answer", event.sandbox, String(id), verdict], () => undefined);
  }

  spawn(command: readonly string[], options: SpawnOptions = {}): Process {
    if (!Array.isArray(command)) throw new TypeError('a command is an array; for a script, write ["bash", "-c", script]');
    if (this.launcher.exitCode !== null || this.launcher.signalCode !== null)
      throw new SandboxError(`the sandbox ${this.name} has ended`);
    const words = ["exec", "--in", this.name, "--quiet", ...commonFlags(options)];
    return new Process(this.executable, words, command, resolve(this.workspace, options.cwd ?? "."));
  }

  /** Runs a command to its end. Its background jobs go on, and their output is dropped. */
  async run(command: readonly string[], options: RunOptions = {}): Promise<Result> {
    return this.spawn(command, options).collect(options.input ?? "", options.maxOutput ?? MAX_OUTPUT);
  }

  /** Ends all that runs in the sandbox, and waits until it is cleared away. */
  async close(): Promise<void> {
    this.launcher.stdin?.destroy();
    await this.ended;
  }
}
