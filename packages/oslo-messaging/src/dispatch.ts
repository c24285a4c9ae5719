import { RemoteError } from './errors.js';
import type { Request } from './wire.js';

export interface CallInfo {
  /** The caller's request context. It may hold a token, so keep it out of logs. */
  context: Record<string, unknown>;
  /** False for a cast or a fanout, whose result nobody reads. */
  expectsReply: boolean;
}

/** The arguments come from the network and are unchecked. The result must be JSON. */
export type Method = (args: Record<string, unknown>, call: CallInfo) => unknown;

export interface Endpoint {
  /** It serves this major version, up to this minor version. Default: 1.0. */
  version?: string;
  namespace?: string;
  methods: Record<string, Method>;
}

const DISPATCHER_MODULE = 'oslo_messaging.rpc.dispatcher';

/** The method of the first endpoint that has it in a compatible version. */
export function findMethod(endpoints: readonly Endpoint[], { method, version, namespace }: Request): Method {
  const compatible = endpoints.filter(
    (endpoint) => endpoint.namespace === namespace && isCompatible(endpoint.version ?? '1.0', version),
  );
  if (compatible.length === 0) {
    throw new RemoteError(`no endpoint serves ${method} in RPC version ${version}`, {
      type: 'UnsupportedVersion',
      module: DISPATCHER_MODULE,
      args: [version, method],
    });
  }
  const found = compatible.find(({ methods }) => Object.hasOwn(methods, method))?.methods[method];
  if (found) return found;
  throw new RemoteError(`no endpoint has the RPC method ${method}`, {
    type: 'NoSuchMethod',
    module: DISPATCHER_MODULE,
    args: [method],
  });
}

export function isCompatible(served: string, wanted: string): boolean {
  if (!/^\d+\.\d+(\.\d+)?$/.test(wanted)) return false;
  const [major, minor = 0, revision = 0] = served.split('.').map(Number);
  const [wantedMajor, wantedMinor = 0, wantedRevision = 0] = wanted.split('.').map(Number);
  if (wantedMajor !== major) return false;
  return wantedMinor < minor || (wantedMinor === minor && wantedRevision <= revision);
}
