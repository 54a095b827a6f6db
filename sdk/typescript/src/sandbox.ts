/** A sandbox that stays, through `bpfsbx start`. */
import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { accessSync, constants, existsSync, realpathSync, statSync } from "node:fs";
import { dirname, isAbsolute, join, resolve } from "node:path";
import type { Readable } from "node:stream";

import { collect } from "./collect.js";
import { Command } from "./command.js";
import { eventsIn, type LogEvent, type Question, questionOf, type Result, SandboxError } from "./events.js";
import { Process } from "./process.js";
import { type Change, Review, type Undone, type UndoOptions } from "./review.js";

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
  /** Records the workspace, so that `diff` and `undo` work. */
  snapshot?: boolean;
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
  /** The bytes of each stream that `run` keeps, or that `spawn` reads ahead. */
  maxOutput?: number;
}

export interface RunOptions extends SpawnOptions {
  input?: string | Uint8Array;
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
  const needsLog = options.onAsk ?? options.onEvent;
  if (needsLog && options.options?.some((word) => word.split("=")[0] === "--log"))
    throw new RangeError("onAsk and onEvent need the log for themselves; write yours from onEvent");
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
    ...(options.snapshot ? ["--snapshot"] : []),
    ...(options.onAsk ? ["--ask"] : []),
    ...(options.options ?? []),
    ...(needsLog ? ["--log=/dev/fd/3"] : []),
  ];
}

/** Each step counts, since a task can redirect a symlink that now leads out. */
function leadsThrough(path: string, top: string): boolean {
  if (join(realpathSync(path), "/").startsWith(join(top, "/"))) return true;
  return path !== "/" && leadsThrough(dirname(path), top);
}

/** PATH may lead into the workspace, as under `npm run`, where a task could plant another. */
function find(program: string, workspace: string): string {
  const isPath = program.includes("/");
  const folders = isPath ? ["."] : (process.env.PATH ?? "").split(":").filter((folder) => isAbsolute(folder));
  const top = existsSync(workspace) ? realpathSync(workspace) : workspace;
  for (const path of folders.map((folder) => resolve(folder, program))) {
    try {
      accessSync(path, constants.X_OK);
      if (statSync(path).isFile() && (isPath || !leadsThrough(path, top))) return path;
    } catch {
      continue;
    }
  }
  throw new SandboxError(`cannot find ${program}; install bpfsbx outside the workspace, or give \`executable\``);
}

/** A sandbox, which ends with `close`, with an `await using` block or with this process. */
export class Sandbox {
  name = "";
  readonly workspace: string;
  /** What bpfsbx has printed, such as its summary at the end. */
  report = "";
  private readonly executable: string;
  private readonly launcher: ChildProcess;
  private readonly ended: Promise<unknown>;

  private constructor(private readonly options: SandboxOptions) {
    this.workspace = resolve(options.workspace ?? ".");
    this.executable = find(options.executable ?? "bpfsbx", this.workspace);
    // It ends when its standard input closes, as that does when this process dies.
    this.launcher = spawn(this.executable, ["start", "--foreground", ...startFlags(options, this.workspace)], {
      stdio: ["pipe", "pipe", "pipe", "pipe"],
      detached: true,
    });
    // Out of descriptors, Node makes no streams, and emits the error later.
    if (!this.launcher.stdin) {
      this.launcher.on("error", () => undefined);
      throw new SandboxError(`cannot run ${this.executable}: too many open files`);
    }
    this.launcher.stderr?.setEncoding("utf8").on("data", (text: string) => (this.report += text));
    this.ended = Promise.all([once(this.launcher, "close"), this.follow()]).catch((error: Error) => {
      this.report += `cannot run ${this.executable}: ${error.message}`;
    });
  }

  static async start(options: SandboxOptions = {}): Promise<Sandbox> {
    const sandbox = new Sandbox(options);
    const printed = once(sandbox.launcher.stdout as Readable, "data").then(([line]) => String(line).trim());
    sandbox.name = await Promise.race([printed, sandbox.ended.then(() => "")]);
    if (!sandbox.name) throw new SandboxError(sandbox.report.trim() || `bpfsbx exited with ${sandbox.launcher.exitCode}`);
    return sandbox;
  }

  private get isRunning(): boolean {
    return this.launcher.exitCode === null && this.launcher.signalCode === null;
  }

  private async follow(): Promise<void> {
    for await (const event of eventsIn(this.launcher.stdio[3] as Readable)) {
      if (event.event === "ask" && this.options.onAsk) void this.answer(questionOf(event));
      try {
        this.options.onEvent?.(event);
      } catch (error) {
        process.emitWarning(`onEvent failed: ${String(error)}`);
      }
    }
  }

  private async answer(question: Question): Promise<void> {
    const words = ["answer", this.name, String(question.id)];
    try {
      words.push((await this.options.onAsk?.(question)) === true ? "allow" : "deny");
    } catch (error) {
      process.emitWarning(`onAsk failed, so ${question.target} is denied this once: ${String(error)}`);
      words.push("deny", "--once");
    }
    // Once the sandbox has ended, another may have its name. A question that has lapsed leaves nothing to do.
    if (this.isRunning) execFile(this.executable, words, () => undefined);
  }

  private enter(command: readonly string[], options: SpawnOptions): Command {
    if (typeof command === "string")
      throw new TypeError('a command is an array; for a script, write ["bash", "-c", script]');
    if (!command.length) throw new RangeError("the command is empty");
    if (!this.isRunning) throw new SandboxError(`the sandbox ${this.name} has ended`);
    const words = ["exec", "--in", this.name, "--quiet", ...commonFlags(options)];
    return new Command(this.executable, words, command, resolve(this.workspace, options.cwd ?? "."));
  }

  /** Starts a command. It is held up only by a stream that has `maxOutput` unread bytes. */
  spawn(command: readonly string[], options: SpawnOptions = {}): Process {
    return new Process(this.enter(command, options), options.maxOutput ?? MAX_OUTPUT);
  }

  /** Runs a command to its end. Its background jobs go on, and their output is dropped. */
  async run(command: readonly string[], options: RunOptions = {}): Promise<Result> {
    return collect(this.enter(command, options), options.input ?? "", options.maxOutput ?? MAX_OUTPUT);
  }

  private review(): Review {
    // bpfsbx would take an earlier run of the same name.
    if (!this.options.snapshot) throw new SandboxError("diff and undo need a sandbox that was started with `snapshot`");
    return new Review(this.executable, this.name, this.workspace);
  }

  /** What has changed in the workspace, or only at or below these paths. */
  async diff(paths?: readonly string[]): Promise<Change[]> {
    return this.review().diff(paths);
  }

  /** Puts back what the commands changed. The sandbox must have ended. */
  async undo(paths?: readonly string[], options: UndoOptions = {}): Promise<Undone> {
    return this.review().undo(paths, options);
  }

  /** Ends all that runs in the sandbox, and waits until it is cleared away. */
  async close(): Promise<void> {
    this.launcher.stdin?.destroy();
    await this.ended;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
