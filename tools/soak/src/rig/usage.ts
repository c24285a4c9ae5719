import { readdirSync, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as delay } from 'node:timers/promises';
import type { Daemon } from './daemon.js';
import type { Sample } from './probe.js';

export type Gauge = keyof Sample;
export const GAUGES: readonly Gauge[] = ['heapMiB', 'residentMiB', 'descriptors', 'handles'];

const SAMPLE_EVERY_MS = 10_000;
const TICKS_PER_SECOND = 100;

/** Samples the processes that live through the whole run. */
export class UsageMeter {
  readonly samples: Map<string, Sample[]>;
  readonly #daemons: readonly Daemon[];

  constructor(daemons: readonly Daemon[]) {
    this.#daemons = daemons;
    this.samples = new Map(daemons.map(({ name }) => [name, []]));
  }

  async run(end: AbortSignal): Promise<void> {
    while (!end.aborted) {
      // A process that has died is another check's finding.
      await this.take('sample').catch(() => {});
      await delay(SAMPLE_EVERY_MS, undefined, { signal: end }).catch(() => {});
    }
  }

  /** `leak` makes each process lose memory and handles first. */
  async take(request: 'sample' | 'leak'): Promise<void> {
    for (const { name, probeSocket } of this.#daemons) {
      const socket = connect(probeSocket);
      socket.write(request);
      this.samples.get(name)?.push((await json(socket)) as Sample);
    }
  }
}

/** The median of each third of the run, which a fault in progress does not move. */
export function levels(samples: readonly Sample[], gauge: Gauge): number[] {
  return [0, 1, 2].map((third) => {
    const part = samples.slice((third * samples.length) / 3, ((third + 1) * samples.length) / 3);
    return part.map((sample) => sample[gauge]).sort((a, b) => a - b)[part.length >> 1] ?? NaN;
  });
}

/** Of every process in the run's own PID namespace, with the children that have ended. */
export function totalCpuSeconds(): number {
  let ticks = 0;
  for (const pid of readdirSync('/proc').filter((name) => /^\d+$/.test(name))) {
    try {
      const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').replace(/^.*\) /s, '');
      for (const field of fields.split(' ').slice(11, 15)) ticks += Number(field);
    } catch {
      // It has just ended.
    }
  }
  return ticks / TICKS_PER_SECOND;
}
