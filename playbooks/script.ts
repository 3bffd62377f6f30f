/** Shell for one node. It runs as root, under `set -euo pipefail`. */
export interface Script {
  command: string;
  /** Exits 0 when the command has nothing left to do. */
  doneWhen?: string;
}
