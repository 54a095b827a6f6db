/** Feeds a command and gathers its output, for `run`. */
import type { Socket } from "node:net";
import type { Readable } from "node:stream";
import { setImmediate } from "node:timers/promises";

import type { Command } from "./command.js";
import type { Result } from "./events.js";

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

export async function collect(command: Command, input: string | Uint8Array, maxOutput: number): Promise<Result> {
  const out = new Output(command.stdout, maxOutput);
  const err = new Output(command.stderr, maxOutput);
  command.stdin.end(input);
  const end = await command.ended;
  const [stdoutBytes, stderrBytes] = await Promise.all([out.finish(), err.finish()]);
  const truncated = Math.max(out.size, err.size) > maxOutput;
  return { ...end, stdout: stdoutBytes.toString(), stderr: stderrBytes.toString(), stdoutBytes, stderrBytes, truncated };
}
