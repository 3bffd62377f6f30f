import { readFileSync, readlinkSync } from 'node:fs';
import { hostname, userInfo } from 'node:os';

/** Enough to tell later, on the same machine, whether a process still runs. */
interface ProcessIdentity {
  /** The machine and namespace that `pid` belongs to. */
  machine: string;
  pid: number;
  /** When the process began, so that a reused pid is not mistaken for it. Only on Linux. */
  began?: string;
}

function unlessItFails(read: () => string | undefined): string | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

const contentOf = (path: string): string | undefined => unlessItFails(() => readFileSync(path, 'utf8').trim());

function thisMachine(): string {
  // Cloned machines share a name and an ID, but not a boot; containers share a boot, but not their pids.
  const parts = [
    hostname(),
    contentOf('/proc/sys/kernel/random/boot_id'),
    unlessItFails(() => readlinkSync('/proc/self/ns/pid')),
  ];
  return parts.filter(Boolean).join(' ');
}

/** The fields of /proc/PID/stat from the state on; the name before them may hold spaces. */
function statOf(pid: number): { state?: string; began?: string } {
  const fields = contentOf(`/proc/${pid}/stat`)
    ?.replace(/^.*\) /s, '')
    .split(' ');
  return { state: fields?.[0], began: fields?.[19] };
}

export function thisProcess(): ProcessIdentity {
  return { machine: thisMachine(), pid: process.pid, began: statOf(process.pid).began };
}

export function describeThisProcess(): string {
  return `${unlessItFails(() => userInfo().username) ?? 'someone'}@${hostname()} (pid ${process.pid})`;
}

/** Whether a process is known to have ended. For a process on another machine, it is never known. */
export function hasEnded({ machine, pid, began }: ProcessIdentity): boolean {
  if (machine !== thisMachine()) return false;
  try {
    process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
  const now = statOf(pid);
  return now.state === 'Z' || (now.began !== undefined && now.began !== began);
}
