import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';

/** Servers are in sbin, which an ordinary user's PATH lacks. */
export const searchPath = (): string => `${process.env.PATH}:/usr/sbin:/sbin`;

export interface SpawnOptions {
  env?: Record<string, string>;
  cwd?: string;
  input?: string | Buffer;
}

export interface Finished {
  /** The exit status, or null when a signal ended the process. */
  status: number | null;
  stdout: string;
  stderr: string;
}

/** A child process whose output is kept. The kernel kills it if its parent dies first. */
export class Process {
  readonly finished: Promise<Finished>;
  stdout = '';
  stderr = '';
  readonly #child: ChildProcess;

  constructor(command: string, args: readonly string[], { env, cwd, input }: SpawnOptions = {}) {
    this.#child = spawn('setpriv', ['--pdeathsig', 'KILL', command, ...args], {
      cwd,
      env: { ...process.env, PATH: searchPath(), ...env },
    });
    this.#child.stdout?.setEncoding('utf8').on('data', (text: string) => (this.stdout += text));
    this.#child.stderr?.setEncoding('utf8').on('data', (text: string) => (this.stderr += text));
    // A child that exits without reading its input reports that through its status.
    this.#child.stdin?.on('error', () => {}).end(input);
    this.finished = once(this.#child, 'close').then(([status]) => ({
      status: status as number | null,
      stdout: this.stdout,
      stderr: this.stderr,
    }));
  }

  get pid(): number {
    return this.#child.pid ?? 0;
  }

  get running(): boolean {
    return this.#child.exitCode === null && this.#child.signalCode === null;
  }

  signal(signal: NodeJS.Signals): void {
    this.#child.kill(signal);
  }

  stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<Finished> {
    this.signal(signal);
    return this.finished;
  }
}

/** Runs a command to its end, whatever its status. */
export function run(command: string, args: readonly string[], options?: SpawnOptions): Promise<Finished> {
  return new Process(command, args, options).finished;
}

/** Runs a command and returns its output; throws unless it exits 0. */
export async function output(
  command: string,
  args: readonly string[],
  options?: SpawnOptions,
): Promise<string> {
  const { status, stdout, stderr } = await run(command, args, options);
  if (status !== 0) throw new Error(`${command} ${args.join(' ')} exited ${status}: ${stderr}`);
  return stdout;
}

export function isInstalled(program: string): boolean {
  return searchPath()
    .split(':')
    .some((folder) => existsSync(join(folder, program)));
}
