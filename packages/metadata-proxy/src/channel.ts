// What an agent and the proxy that it started tell each other: one JSON object a line, on stdin and stdout.
import type { Readable } from 'node:stream';
import type { InstancePort } from './instances.js';
import type { Pems } from './nova-tls.js';
import type { NovaOptions } from './nova.js';

/** The listening sockets are the descriptors from this one on. */
export const FIRST_SOCKET_FD = 3;

export type ToProxy =
  | { kind: 'ports'; ports: readonly InstancePort[] }
  | { kind: 'start'; nova: NovaOptions; sockets: number; backlog: number; debug: boolean }
  /** Answers `read-pems`. With neither field, the files are as they were. */
  | { kind: 'pems'; pems?: Pems; error?: string }
  | { kind: 'count' }
  | { kind: 'stop' };

export type FromProxy =
  | { kind: 'ready' }
  | { kind: 'read-pems' }
  /** Since the last such message. `asked` if it answers `count`. */
  | { kind: 'answers'; byStatus: [number, number][]; seconds: number; asked: boolean }
  | { kind: 'log'; level: 'debug' | 'warn'; fields: Record<string, string | number>; message: string };

export function encode(message: ToProxy | FromProxy): string {
  return `${JSON.stringify(message)}\n`;
}

/** A line of more than `maxLength` characters is given as it stands by then, so no writer can fill the memory. */
export function onLines(input: Readable, maxLength: number, listener: (line: string) => void): void {
  let rest = '';
  input.setEncoding('utf8').on('data', (chunk: string) => {
    const lines = (rest + chunk).split('\n');
    rest = lines.pop() ?? '';
    if (rest.length > maxLength) [lines[lines.length], rest] = [rest, ''];
    for (const line of lines) listener(line);
  });
}

/** The proxy reads what guests send, so the agent believes only this much. Undefined for anything else. */
export function parseFromProxy(line: string): FromProxy | undefined {
  try {
    const message = JSON.parse(line) as FromProxy;
    return isWellFormed(message) ? message : undefined;
  } catch {
    return undefined;
  }
}

function isWellFormed(message: FromProxy): boolean {
  const isAmount = (value: number): boolean => Number.isFinite(value) && value >= 0;
  const isStatus = (value: number): boolean => Number.isInteger(value) && value >= 100 && value <= 599;
  switch (message.kind) {
    case 'answers':
      return (
        isAmount(message.seconds) &&
        message.byStatus.every(([status, count]) => isStatus(status) && isAmount(count))
      );
    case 'log':
      return (
        ['debug', 'warn'].includes(message.level) &&
        typeof message.message === 'string' &&
        Object.entries(message.fields).every(
          ([name, value]) => /^\w+$/.test(name) && ['string', 'number'].includes(typeof value),
        )
      );
    case 'ready':
    case 'read-pems':
      return true;
    default:
      return false;
  }
}
