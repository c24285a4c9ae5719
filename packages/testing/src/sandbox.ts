import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Process, type SpawnOptions } from './processes.js';
import { waitFor } from './wait.js';

const COVERAGE_GRACE_MS = 3000;

async function end(child: Process): Promise<void> {
  // Node writes its coverage as it exits, which a killed process never does.
  if (process.env.NODE_V8_COVERAGE) {
    child.signal('SIGTERM');
    await waitFor('an exit', () => !child.running, COVERAGE_GRACE_MS).catch(() => {});
  }
  await child.stop('SIGKILL');
}

/** A temporary folder and the processes that work in it. */
export class Sandbox {
  readonly directory = mkdtempSync(join(tmpdir(), 'ovk-'));
  readonly #cleanups: (() => unknown)[] = [];
  #names = 0;

  /** A sandbox that ends with a tap test. */
  static for(test: { teardown(cleanup: () => Promise<void>): void }): Sandbox {
    const sandbox = new Sandbox();
    test.teardown(() => sandbox.stop());
    return sandbox;
  }

  path(name: string): string {
    return join(this.directory, name);
  }

  /** A path that no earlier call has returned. */
  freshPath(stem: string): string {
    return this.path(`${stem}${++this.#names}`);
  }

  spawn(command: string, args: readonly string[], options?: SpawnOptions): Process {
    const child = new Process(command, args, options);
    this.defer(() => end(child));
    return child;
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
    if (errors.length > 0) throw new AggregateError(errors, 'could not clean up the sandbox');
  }
}
