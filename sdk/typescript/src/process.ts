/** One command, through `bpfsbx exec --in`. */
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { constants } from "node:os";
import type { Readable, Writable } from "node:stream";
import { setImmediate } from "node:timers/promises";

import { countDenial, type Denial, type Exit, followLog, type Result, SandboxError } from "./events.js";

const REFUSED = 125;
/** More than a socket holds. A background job could keep one full for ever. */
const LAST_BYTES = 8 << 20;

class Output {
  size = 0;
  private readonly chunks: Buffer[] = [];

  constructor(
    private readonly stream: Readable,
    private limit: number,
  ) {
    stream.on("data", (chunk: Buffer) => {
      if (this.size < this.limit) this.chunks.push(chunk.subarray(0, this.limit - this.size));
      this.size += chunk.length;
    });
  }

  /** Once the command has ended. What its background jobs write later is read and dropped. */
  async finish(): Promise<Buffer> {
    const most = this.size + LAST_BYTES;
    for (let before = -1; before !== this.size && this.size < most; ) {
      before = this.size;
      // Two, so that the event loop has polled for input in between.
      await setImmediate();
      await setImmediate();
    }
    this.limit = 0;
    (this.stream as Socket).unref();
    return Buffer.concat(this.chunks.splice(0));
  }
}

/** A running command. Read `stdout` and `stderr`, or it blocks once they are full. */
export class Process {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
  private readonly client: ChildProcess;
  private readonly ended: Promise<Exit>;

  /** @internal */
  constructor(executable: string, words: string[], command: readonly string[], cwd: string) {
    this.client = spawn(executable, [...words, "--log", "/dev/fd/3", "--", ...command], {
      cwd,
      stdio: ["pipe", "pipe", "pipe", "pipe"],
      detached: true,
    });
    this.stdin = this.client.stdin as Writable;
    this.stdout = this.client.stdout as Readable;
    this.stderr = this.client.stderr as Readable;
    // A command need not read its input.
    this.stdin.on("error", () => undefined);
    this.ended = this.follow(cwd);
    this.ended.catch(() => undefined);
  }

  private async follow(cwd: string): Promise<Exit> {
    const denials = new Map<string, Denial>();
    let end: (Omit<Exit, "denials"> & { error?: string }) | undefined;
    const log = followLog(this.client.stdio[3] as Readable, (event) => {
      if (event.event === "exit") end = event as unknown as typeof end;
      countDenial(denials, event);
    });
    const [code, signal] = (await once(this.client, "exit").catch((cause: Error) => {
      throw new SandboxError(`cannot run bpfsbx in ${cwd}: ${cause.message}`, { cause });
    })) as [number | null, NodeJS.Signals];
    await log;
    // A client that was killed has written no `exit` event.
    const { status, reason, error } = end ?? {
      status: code ?? 128 + constants.signals[signal],
      reason: "killed" as const,
      error: undefined,
    };
    if (status === REFUSED && (reason === "error" || reason === "killed"))
      throw new SandboxError(error ?? "bpfsbx refused the command; see its standard error");
    return { status, reason, denials: [...denials.values()] };
  }

  wait(): Promise<Exit> {
    return this.ended;
  }

  /** SIGKILL ends the command and all its descendants. Another signal goes to the command. */
  kill(signal: NodeJS.Signals = "SIGKILL"): void {
    this.client.kill(signal);
  }

  /** @internal */
  async collect(input: string | Uint8Array, maxOutput: number): Promise<Result> {
    const out = new Output(this.stdout, maxOutput);
    const err = new Output(this.stderr, maxOutput);
    this.stdin.end(input);
    const end = await this.ended;
    const [stdoutBytes, stderrBytes] = await Promise.all([out.finish(), err.finish()]);
    const truncated = Math.max(out.size, err.size) > maxOutput;
    return { ...end, stdout: stdoutBytes.toString(), stderr: stderrBytes.toString(), stdoutBytes, stderrBytes, truncated };
  }
}
