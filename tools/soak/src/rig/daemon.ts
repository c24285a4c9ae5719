import type { Process } from '@ovnkeeper/testbed';
import { join } from 'node:path';

/** systemd's default. */
const STOP_TIMEOUT_MS = 90_000;
const PROBE = new URL('probe.js', import.meta.url).href;

/** A process of the product, through all of its restarts. */
export class Daemon {
  readonly name: string;
  readonly probeSocket: string;
  process: Process;
  readonly #spawn: (flags: readonly string[]) => Process;
  readonly #past: Process[] = [];
  readonly #badStops: string[] = [];

  constructor(
    name: string,
    directory: string,
    spawn: (env: Record<string, string>, flags: readonly string[]) => Process,
  ) {
    this.name = name;
    this.probeSocket = join(directory, `${name}.probe`);
    const env = { NODE_OPTIONS: `--expose-gc --import=${PROBE}`, SOAK_PROBE: this.probeSocket };
    this.#spawn = (flags) => spawn(env, flags);
    this.process = this.#spawn([]);
  }

  /** Crashes, bad stops, and whatever went past the log to standard error, such as Node's warnings. */
  get mishaps(): string[] {
    const outputs = [...this.#past, this.process].map(({ stderr }) => stderr.trim()).filter(Boolean);
    return [
      ...this.#badStops,
      ...(this.process.running ? [] : ['is not running']),
      ...outputs.map((text) => `printed ${text.slice(-1000)}`),
    ].map((mishap) => `${this.name} ${mishap}`);
  }

  start(flags: readonly string[] = []): void {
    this.#past.push(this.process);
    this.process = this.#spawn(flags);
  }

  async stop(signal: 'SIGKILL' | 'SIGTERM'): Promise<void> {
    if (!this.process.running) return void this.#badStops.push('ended by itself');
    const timer = setTimeout(() => this.process.signal('SIGKILL'), STOP_TIMEOUT_MS);
    const { status } = await this.process.stop(signal);
    clearTimeout(timer);
    if (signal === 'SIGTERM' && status !== 0) this.#badStops.push(`answered SIGTERM with status ${status}`);
  }
}
