/** What the log says, as typed values. */
import type { Readable } from "node:stream";

/** bpfsbx failed or refused. The message is its own. */
export class SandboxError extends Error {
  override name = "SandboxError";
}

/** One line of the log. The manual lists the fields of each event. */
export interface LogEvent {
  event: string;
  sandbox: string;
  [field: string]: unknown;
}

export interface Denial {
  op: string;
  target: string;
  rule: string;
  /** A flag that would allow it, or words that say what would. Null if nothing does. */
  remedy: string | null;
  reason?: string;
  comm?: string;
  count: number;
}

/** A connection that waits for an answer. */
export interface Question {
  id: number;
  op: string;
  /** NAME:PORT */
  target: string;
  host: string;
  port: number;
  comm?: string;
}

export interface Exit {
  status: number;
  reason: "exited" | "signal" | "timeout" | "memory" | "killed" | "error";
  denials: Denial[];
  /** Events that did not reach the log. Above 0, `denials` may be incomplete. */
  lost: number;
}

export interface Result extends Exit {
  stdout: string;
  stderr: string;
  stdoutBytes: Buffer;
  stderrBytes: Buffer;
  /** Whether a stream had more than `maxOutput` bytes. Its start is kept. */
  truncated: boolean;
}

/** The log's events, as they come. A writer that is killed can leave half a line, which is dropped. */
export async function* eventsIn(log: Readable): AsyncGenerator<LogEvent> {
  let rest = "";
  for await (const text of log.setEncoding("utf8")) {
    const lines = (rest + (text as string)).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) yield JSON.parse(line) as LogEvent;
  }
}

/** Adds a decision to the denials, by what tells one from another. */
export function countDenial(denials: Map<string, Denial>, event: LogEvent): void {
  if ((event.verdict !== "deny" && event.verdict !== "would-deny") || event.probe) return;
  const { op, target, rule, remedy, reason, comm, count = 1 } = event as unknown as Denial;
  const key = JSON.stringify([op, target, rule, remedy, reason, comm]);
  const before = denials.get(key)?.count ?? 0;
  denials.set(key, { op, target, rule, remedy, reason, comm, count: before + count });
}

export function questionOf(event: LogEvent): Question {
  const { id, op, target, comm } = event as unknown as Question;
  const colon = target.lastIndexOf(":");
  return { id, op, target, host: target.slice(0, colon), port: Number(target.slice(colon + 1)), comm };
}
