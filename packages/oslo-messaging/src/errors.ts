export interface RemoteErrorDetails {
  /** The Python class, such as `PortNotFound`. */
  type: string;
  /** Its module. Default: `builtins`. */
  module?: string;
  /** What Python passes to the class. Default: the message, unless there are `kwargs`. */
  args?: unknown[];
  kwargs?: Record<string, unknown>;
  traceback?: string;
}

/**
 * A Python exception. A call rejects with one; a method throws one to have its caller raise it.
 *
 * @example
 * throw new RemoteError('no such port', { type: 'PortNotFound', module: 'neutron_lib.exceptions', kwargs });
 */
export class RemoteError extends Error {
  override readonly name = 'RemoteError';
  readonly type: string;
  readonly module: string;
  readonly args: unknown[];
  readonly kwargs: Record<string, unknown>;
  readonly traceback: string;

  constructor(message: string, details: RemoteErrorDetails) {
    super(message);
    this.type = details.type;
    this.module = details.module ?? 'builtins';
    this.args = details.args ?? (details.kwargs ? [] : [message]);
    this.kwargs = details.kwargs ?? {};
    this.traceback = details.traceback ?? '';
  }
}

/** No reply, or no confirmation from the broker, came in time. The method may still have run. */
export class RpcTimeoutError extends Error {
  override readonly name = 'RpcTimeoutError';
}

export function messageOf(error: unknown): string {
  // A name with several addresses fails with one error for each, and no message of its own.
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}
