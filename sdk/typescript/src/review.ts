/** What a run changed, through `bpfsbx diff` and `bpfsbx undo`. */
import { execFile } from "node:child_process";

import { SandboxError } from "./events.js";

export interface Change {
  /** Relative to the workspace. */
  path: string;
  change: "added" | "modified" | "removed";
  by: "task" | "outside" | "both" | "unknown";
  /** Why this would run code when you next work there unconfined. */
  runsOutside: string | null;
}

export interface UndoOptions {
  force?: boolean;
  dryRun?: boolean;
}

export interface Undone {
  restored: number;
  left: { path: string; why: string }[];
  /** `bpfsbx undo NAME` brings back what this replaced. */
  name: string | null;
}

type ChangeRow = Omit<Change, "runsOutside"> & { runs_outside: string | null };

export class Review {
  constructor(
    private readonly executable: string,
    private readonly name: string,
    private readonly workspace: string,
  ) {}

  /** Gives nothing for an empty array of paths, which bpfsbx would take for all of them. */
  private async call<T>(words: string[], paths?: readonly string[]): Promise<T | undefined> {
    if (typeof paths === "string") throw new TypeError("paths must be in an array");
    if (paths?.length === 0) return undefined;
    const line = [...words, "--json", this.name, "--", ...(paths ?? [])];
    const output = await new Promise<string>((resolve, reject) => {
      execFile(this.executable, line, { cwd: this.workspace, maxBuffer: Infinity }, (error, stdout, stderr) => {
        // 1 says that undo left something, which its output lists.
        if (!error || error.code === 1) resolve(stdout);
        else reject(new SandboxError(stderr.trim() || `cannot run bpfsbx in ${this.workspace}: ${error.message}`));
      });
    });
    return JSON.parse(output) as T;
  }

  async diff(paths?: readonly string[]): Promise<Change[]> {
    const rows = (await this.call<ChangeRow[]>(["diff"], paths)) ?? [];
    return rows.map(({ path, change, by, runs_outside }) => ({ path, change, by, runsOutside: runs_outside }));
  }

  async undo(paths: readonly string[] | undefined, { force, dryRun }: UndoOptions): Promise<Undone> {
    const words = ["undo", ...(force ? ["--force"] : []), ...(dryRun ? ["--dry-run"] : [])];
    return { restored: 0, left: [], name: null, ...(await this.call<Partial<Undone>>(words, paths)) };
  }
}
