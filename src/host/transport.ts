import type { Readable, Writable } from 'node:stream';

/** One running command. */
export interface Channel {
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
  /** The exit code, or undefined if the connection was lost first. */
  exit: Promise<number | undefined>;
  close(): void;
}

/** Runs commands as the login user of one machine: over SSH, or right here. */
export interface Transport {
  readonly user: string;
  readonly address: string;
  /** The password that the login took, if it took one. */
  readonly loginPassword?: string;
  start(command: string, signal?: AbortSignal): Promise<Channel>;
}

/** How we ask the user. Absent when there is nobody to ask. */
export interface Prompts {
  confirm(question: string): Promise<boolean>;
  askSecret(question: string): Promise<string>;
}
