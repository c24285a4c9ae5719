import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Outcome } from './checks/check.js';
import type { Incident } from './incidents/incident.js';
import { GAUGES, levels, totalCpuSeconds, type UsageMeter } from './rig/usage.js';

const MOST_PRINTED_FINDINGS = 20;

/** Prints the verdicts and the totals. `timeline.log` has every step and fault, to read beside the logs. */
export class Report {
  readonly #logs: string;
  readonly #print: (line: string) => void;
  readonly #counts = new Map<string, number>();
  #passed = true;

  constructor(
    run: { minutes: number; seed: string; source: string; logs: string },
    print: (line: string) => void,
  ) {
    this.#logs = run.logs;
    this.#print = print;
    print(`${run.minutes} minutes, seed ${run.seed}, source ${run.source}. Logs are in ${run.logs}.`);
  }

  count(name: string, amount = 1): void {
    this.#counts.set(name, (this.#counts.get(name) ?? 0) + amount);
  }

  step(name: string): void {
    this.count(`step: ${name}`);
    this.#note(name);
  }

  failedStep(name: string, error: unknown): void {
    this.count(`failed step: ${name}`);
    this.#note(`${name} failed: ${String(error).trim()}`);
  }

  async fault(name: string, run: () => Promise<unknown>): Promise<void> {
    this.count(`fault: ${name}`);
    this.#note(`FAULT ${name}`);
    const victim = await run();
    this.#note(`OVER ${name} ${typeof victim === 'string' ? victim : ''}`);
  }

  round(name: string, { findings, seconds, slowest }: Outcome): void {
    const wait = slowest ? `after ${seconds.toFixed(0)} s (last to go: ${slowest.slice(0, 120)})` : 'at once';
    this.#verdict(name, `right ${wait}`, findings);
  }

  async incident({ name, run }: Incident): Promise<void> {
    let findings: string[] = [];
    await this.fault(
      name,
      async () => void (findings = await run().catch((error: unknown) => [String(error)])),
    );
    this.#verdict(name, 'every promise held', findings);
  }

  usage(meter: UsageMeter, findings: readonly string[]): void {
    writeFileSync(join(this.#logs, 'usage.json'), JSON.stringify(Object.fromEntries(meter.samples)));
    for (const [name, samples] of meter.samples) {
      for (const gauge of GAUGES) {
        const thirds = levels(samples, gauge).map((level) => Number(level.toFixed(1)));
        this.#print(`${name} ${gauge}, by thirds of the run: ${thirds.join(', ')}`);
      }
    }
    this.#verdict('memory and handles', 'flat', findings);
  }

  sabotage(unnoticed: readonly string[]): void {
    this.#verdict('sabotage', 'every check noticed its own', unnoticed);
  }

  finish(): boolean {
    for (const name of [...this.#counts.keys()].sort()) {
      this.#print(`${String(this.#counts.get(name)).padStart(7)} ${name}`);
    }
    const cost = `${process.uptime().toFixed(0)} s, and ${totalCpuSeconds().toFixed(0)} s of CPU`;
    this.#print(`${this.#passed ? 'Passed' : 'FAILED'} in ${cost}.`);
    return this.#passed;
  }

  #verdict(subject: string, ifRight: string, findings: readonly string[]): void {
    this.#passed &&= findings.length === 0;
    const line = `${subject}: ${findings.length === 0 ? ifRight : `${findings.length} WRONG`}`;
    this.#print([line, ...findings.slice(0, MOST_PRINTED_FINDINGS)].join('\n  '));
    this.#note([line, ...findings].join('\n  '));
  }

  #note(text: string): void {
    appendFileSync(join(this.#logs, 'timeline.log'), `${new Date().toISOString()} ${text}\n`);
  }
}
