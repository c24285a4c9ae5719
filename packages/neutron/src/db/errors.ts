import type { SqlConnection } from '@ovnkeeper/oslo-config';

/** A fault of the database as a whole. Its message is one line and holds no secret. */
export class DatabaseError extends Error {
  override readonly name = 'DatabaseError';
  /** Only `unreachable` can pass by itself. */
  readonly reason: 'unreachable' | 'refused' | 'schema';

  constructor(reason: DatabaseError['reason'], message: string, options?: ErrorOptions) {
    super(message, options);
    this.reason = reason;
  }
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

function refusal({ user = '', database }: SqlConnection, cause: unknown): string | undefined {
  switch (errorNumber(cause)) {
    case 1045:
    case 1698:
      return `denied access to user ${JSON.stringify(user)}: wrong user or password, or it demands TLS`;
    case 1044:
      return `has no database ${JSON.stringify(database)} that user ${JSON.stringify(user)} may use`;
    case 1049:
      return `has no database ${JSON.stringify(database)}`;
    case 1130:
    case 3159:
      return `refused the connection: ${firstLine(cause)}`;
  }
  return errorCode(cause).includes('SSL') ? `failed the TLS handshake: ${firstLine(cause)}` : undefined;
}

export function firstLine(error: unknown): string {
  return (error instanceof Error ? error.message : String(error)).split('\n')[0] ?? '';
}
