/** One command, through `bpfsbx exec --in`. */
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import type { Readable, Writable } from "node:stream";

import { countDenial, type Denial, eventsIn, type Exit, SandboxError } from "./events.js";

const REFUSED = 125;

type ExitEvent = Omit<Exit, "denials" | "lost"> & { error?: string };

export class Command {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
  readonly ended: Promise<Exit>;
  private readonly client: ChildProcess;

  constructor(executable: string, words: string[], command: readonly string[], cwd: string) {
    const refusal = (cause: unknown): SandboxError =>
      new SandboxError(`cannot run bpfsbx in ${cwd}: ${(cause as Error).message}`, { cause });
    // Node throws some errors, and emits others.
    try {
      this.client = spawn(executable, [...words, "--log=/dev/fd/3", "--", ...command], {
        cwd,
        stdio: ["pipe", "pipe", "pipe", "pipe"],
        detached: true,
      });
    } catch (cause) {
      throw refusal(cause);
    }
    // Out of descriptors, Node makes no streams, and emits the error later.
    if (!this.client.stdin) {
      this.client.on("error", () => undefined);
      throw refusal(new Error("too many open files"));
    }
    const exited = once(this.client, "exit").catch((cause) => Promise.reject(refusal(cause)));
    this.stdin = this.client.stdin;
    this.stdout = this.client.stdout as Readable;
    this.stderr = this.client.stderr as Readable;
    // A command need not read its input, nor a caller wait for it.
    this.stdin.on("error", () => undefined);
    this.ended = Promise.all([this.readLog(), exited]).then(([log]) => this.exitOf(...log));
    this.ended.catch(() => undefined);
  }

  private async readLog(): Promise<[ExitEvent | undefined, Denial[], number]> {
    const denials = new Map<string, Denial>();
    let end: ExitEvent | undefined;
    let lost = 0;
    for await (const event of eventsIn(this.client.stdio[3] as Readable)) {
      if (event.event === "exit") end = event as unknown as ExitEvent;
      if (event.event === "lost") lost += event.count as number;
      countDenial(denials, event);
    }
    return [end, [...denials.values()], lost];
  }

  /** A client that was killed has written no `exit` event. */
  private exitOf(end: ExitEvent | undefined, denials: Denial[], lost: number): Exit {
    const { exitCode, signalCode } = this.client;
    const ownStatus = exitCode ?? 128 + constants.signals[signalCode as NodeJS.Signals];
    const { status, reason, error }: ExitEvent = end ?? { status: ownStatus, reason: "killed" };
    if (status === REFUSED && (reason === "error" || reason === "killed"))
      throw new SandboxError(error ?? "bpfsbx refused the command before it could open its log");
    return { status, reason, denials, lost };
  }

  kill(signal: NodeJS.Signals): void {
    // One that could not be started has no pid, and to kill(2) a pid of 0 is our own group.
    if (this.client.pid) this.client.kill(signal);
  }
}
