import { spawn } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Process, type SpawnOptions } from './processes.js';

/** Waits for its input to end. The second try is for a file that a dying server was still making. */
const JANITOR = `trap '' HUP INT TERM; read -r _; rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }`;

/** A temporary folder and the processes that work in it. */
export class Scratch {
  readonly directory = mkdtempSync(join(tmpdir(), 'ovk-'));
  readonly #cleanups: (() => unknown)[] = [];
  #names = 0;

  path(name: string): string {
    return join(this.directory, name);
  }

  /** A path that no earlier call has returned. */
  freshPath(stem: string): string {
    return this.path(`${stem}${++this.#names}`);
  }

  spawn(command: string, args: readonly string[], options?: SpawnOptions): Process {
    const child = new Process(command, args, options);
    this.defer(() => this.end(child));
    return child;
  }

  /** Has the folder removed even if this process is killed. It needs no signal handler. */
  removeAfterDeath(): void {
    const janitor = spawn('/bin/sh', ['-c', JANITOR, 'ovnkeeper-janitor', this.directory], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    const ended = new Promise((resolve) => janitor.on('close', resolve).on('error', resolve));
    this.defer(() => {
      janitor.stdin.destroy();
      return ended;
    });
  }

  protected async end(child: Process): Promise<void> {
    await child.stop('SIGKILL');
  }

  /** Cleanups run last in, first out, so clients close before their servers. */
  defer(cleanup: () => unknown): void {
    this.#cleanups.push(cleanup);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  async stop(): Promise<void> {
    const errors: unknown[] = [];
    for (const cleanup of this.#cleanups.splice(0).reverse()) {
      try {
        await cleanup();
      } catch (error) {
        errors.push(error);
      }
    }
    await rm(this.directory, { recursive: true, force: true });
    if (errors.length > 0) throw new AggregateError(errors, `could not clean up ${this.directory}`);
  }
}
