import { InvalidArgumentError, type Command } from 'commander';
import { setTimeout as pause } from 'node:timers/promises';
import type { Run, Session } from '../session.js';
import { panelsOf, type Readings } from './panels.js';
import { openSources, type Facts, type Sources } from './sources.js';

interface TopOptions {
  readonly interval: number;
  readonly auditInterval: number;
  readonly ping: boolean;
}

const names = ['ring', 'lock', 'agents', 'gateways', 'drift'] as const;

export function addTopCommand(program: Command, run: Run): void {
  program
    .command('top')
    .description('a live view of ring, lock, agents, gateways and drift; in a pipe, one reading')
    .option('--interval <seconds>', 'the pause between readings', seconds, 3)
    .option('--audit-interval <seconds>', 'the pause between comparisons of all of SQL with OVN', seconds, 60)
    .option('--no-ping', 'do not ask the chassis for signs of life')
    .action((options: TopOptions) => run((session) => top(session, options)));
}

async function top(session: Session, options: TopOptions): Promise<void> {
  const { stdin, stdout } = session.terminal;
  const isLive = session.format === 'text' && stdin.isTTY && stdout.isTTY;
  const opened = openSources(session, {
    ping: options.ping,
    auditMs: isLive ? options.auditInterval * 1000 : undefined,
  });
  try {
    await (isLive ? watch(session, opened.sources, options) : printOnce(session, opened.sources));
  } finally {
    await opened.close();
  }
}

async function printOnce(session: Session, sources: Sources): Promise<void> {
  const readings: Readings = Object.assign(
    {},
    ...(await Promise.all(names.map((name) => read(session, sources, name)))),
  );
  const lines = panelsOf(readings).flatMap(({ title, summary, details }) => [
    `${title}: ${summary}`,
    ...details.map((line) => `  ${line}`),
  ]);
  session.print(readings, () => lines.join('\n'));
  const failed = Object.entries(readings).flatMap(([name, reading]) => ('error' in reading ? name : []));
  if (failed.length > 0) throw new Error(`could not read: ${failed.join(', ')}`);
}

/** Each panel has a loop of its own, so a slow or absent database holds up only what needs it. */
async function watch(session: Session, sources: Sources, options: TopOptions): Promise<void> {
  const readings: Readings = {};
  const done = new AbortController();
  const poll = async (name: keyof Facts): Promise<void> => {
    while (!done.signal.aborted) {
      Object.assign(readings, await read(session, sources, name));
      await pause(options.interval * 1000, undefined, { signal: done.signal }).catch(() => {});
    }
  };
  for (const name of names) void poll(name);
  try {
    const { showLive } = await import('./view.js');
    await showLive(session.terminal, () => readings, session.signal);
  } finally {
    done.abort();
  }
}

async function read(session: Session, sources: Sources, name: keyof Facts): Promise<Readings> {
  try {
    return { [name]: { value: await sources[name]() } };
  } catch (error) {
    return { [name]: { error: session.describe(error) } };
  }
}

function seconds(text: string): number {
  const value = Number(text);
  if (!(value >= 0.1 && value <= 86_400)) throw new InvalidArgumentError('It must be from 0.1 to 86400.');
  return value;
}
