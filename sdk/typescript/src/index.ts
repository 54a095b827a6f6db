/** Run commands in a bpfsbx sandbox. It drives the `bpfsbx` program, which must be installed. */
export { SandboxError } from "./events.js";
export type { Denial, Exit, LogEvent, Question, Result } from "./events.js";
export type { Process } from "./process.js";
export type { Change, Undone, UndoOptions } from "./review.js";
export { Sandbox } from "./sandbox.js";
export type { RunOptions, SandboxOptions, SpawnOptions } from "./sandbox.js";
