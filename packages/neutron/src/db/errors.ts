import type { SqlConnection } from '@ovnkeeper/oslo-config';
import { shareAcrossCopies } from '@ovnkeeper/ovsdb';

/** A fault of the database as a whole. Its message is one line and holds no secret. */
export class DatabaseError extends Error {
  static {
    shareAcrossCopies(this, 'neutron/DatabaseError');
  }

  override readonly name = 'DatabaseError';
  /** Only `unreachable` can pass by itself. */
  readonly reason: 'unreachable' | 'refused' | 'schema';

  constructor(reason: DatabaseError['reason'], message: string, options?: ErrorOptions) {
    super(message, options);
    this.reason = reason;
  }
}

const NODE_STATES = {
  'read-only': 'is read-only',
  'not-primary': "is a Galera node that is not ready, or outside its cluster's primary component",
  paused:
    'is paused: a backup or a change of schema locks it, or it is a Galera node that lags or has lost its cluster',
};
export type NodeState = keyof typeof NODE_STATES;

export function describeNode(state: NodeState, address?: string): string {
  return `Neutron's database ${address ? `at ${address} ` : ''}${NODE_STATES[state]}`;
}

/** The server answers, but cannot do the work. It may recover, or a balancer may choose another. */
export class NodeError extends DatabaseError {
  readonly state: NodeState;

  constructor(state: NodeState, target: SqlConnection, cause: unknown) {
    super('unreachable', describeNode(state, addressOf(target)), { cause });
    this.state = state;
  }
}

export const LOCK_WAIT_TIMEOUT = 1205;
export const READ_ONLY = 1290;
const LOCKS_NO_ROW = /^[\s(]*(select|show|start)\b(?!.*\b(for update|for share|lock in share mode)\b)/is;

/** What the failure of a statement says of the server as a whole, if anything. */
export function nodeState(error: unknown, statement: string): NodeState | undefined {
  switch (errorNumber(error)) {
    case READ_ONLY:
    case 1836:
      return 'read-only';
    case 1047:
      return 'not-primary';
    case LOCK_WAIT_TIMEOUT:
      // Also Galera's answer when a node cannot catch up for `wsrep_sync_wait`.
      return LOCKS_NO_ROW.test(statement) ? 'paused' : undefined;
    default:
      return undefined;
  }
}

/** The server, or the account, is at its limit of connections. */
export function isServerFull(error: unknown): boolean {
  return error instanceof DatabaseError && [1040, 1203, 1226].includes(errorNumber(error.cause));
}

export function errorNumber(error: unknown): number {
  return error instanceof Error && 'errno' in error ? Number(error.errno) : 0;
}

export function errorCode(error: unknown): string {
  return error instanceof Error && 'code' in error ? String(error.code) : '';
}

export function addressOf({ socketPath, host, port }: SqlConnection): string {
  return socketPath ?? (host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`);
}

const networkFaults: Readonly<Record<string, string>> = {
  EADDRNOTAVAIL: 'the address to connect from is not available',
  ECONNREFUSED: 'connection refused',
  ECONNRESET: 'the connection was reset',
  EHOSTUNREACH: 'no route to the host',
  ENOENT: 'no such socket',
  ENOTFOUND: 'unknown host',
  EPIPE: 'the connection was closed',
  ETIMEDOUT: 'no answer in time',
  PROTOCOL_CONNECTION_LOST: 'the server closed the connection',
};

export function unreachable(target: SqlConnection, cause: unknown): DatabaseError {
  const why = networkFaults[errorCode(cause)] ?? firstLine(cause);
  return new DatabaseError('unreachable', `cannot reach Neutron's database at ${addressOf(target)}: ${why}`, {
    cause,
  });
}

/** Says what to do about a connection that could not be opened. */
export function connectionFailure(target: SqlConnection, cause: unknown): DatabaseError {
  const why = refusal(target, cause);
  if (!why) return unreachable(target, cause);
  const message = `Neutron's database at ${addressOf(target)} ${why}; check [database] connection`;
  return new DatabaseError('refused', message, { cause });
}

const LASTING_REFUSALS = new Set(
  Object.values({
    hostNotAllowed: [1129, 1130],
    tlsRequired: [3159],
    accountLocked: [3118, 3955, 4150, 4151],
    passwordExpired: [1820, 1862],
    unusableLoginPlugin: [1251, 1524],
    badSqlModeOrInitCommand: [1064, 1193, 1227, 1231],
  }).flat(),
);

function refusal({ user = '', database }: SqlConnection, cause: unknown): string | undefined {
  switch (errorNumber(cause)) {
    case 1045:
    case 1698:
      return `denied access to user ${JSON.stringify(user)}: wrong user or password, or it demands TLS`;
    case 1044:
      return `has no database ${JSON.stringify(database)} that user ${JSON.stringify(user)} may use`;
    case 1049:
      return `has no database ${JSON.stringify(database)}`;
  }
  const why = firstLine(cause);
  if (LASTING_REFUSALS.has(errorNumber(cause))) return `refused the connection: ${why}`;
  const [, plugin] = /authentication using (?:unknown plugin )?(\w+)/.exec(why) ?? [];
  if (plugin) return `wants user ${JSON.stringify(user)} to log in with ${plugin}, which is not supported`;
  // mysql2 gives a connection that breaks during the handshake the same code.
  const isRefusedTls = errorCode(cause).includes('SSL') && !/ECONNRESET|EPIPE|socket disconnected/.test(why);
  return isRefusedTls ? `failed the TLS handshake: ${why}` : undefined;
}

export function firstLine(error: unknown): string {
  return (error instanceof Error ? error.message : String(error)).split('\n')[0] ?? '';
}
