/** A running command and its streams, for `spawn`. */
import { PassThrough, type Readable, type Writable } from "node:stream";

import type { Command } from "./command.js";
import type { Exit } from "./events.js";

/** So that a caller who waits, or reads only the other stream, holds nothing up and loses nothing. */
function readAhead(stream: Readable, limit: number): Readable {
  const ahead = new PassThrough({ writableHighWaterMark: limit });
  // Once the caller has destroyed it, what the command writes is dropped.
  return stream.pipe(ahead).on("close", () => stream.resume());
}

export class Process {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;

  /** @internal */
  constructor(
    private readonly command: Command,
    maxOutput: number,
  ) {
    this.stdin = command.stdin;
    this.stdout = readAhead(command.stdout, maxOutput);
    this.stderr = readAhead(command.stderr, maxOutput);
  }

  wait(): Promise<Exit> {
    return this.command.ended;
  }

  /** SIGKILL ends the command and all its descendants. Another signal goes to the command. */
  kill(signal: NodeJS.Signals = "SIGKILL"): void {
    this.command.kill(signal);
  }
}
