export type { RpcLogger } from './broker.js';
export type { CallOptions, ClientOptions, RpcClient } from './client.js';
export type { CallInfo, Endpoint, Method } from './dispatch.js';
export { RemoteError, RpcTimeoutError, type RemoteErrorDetails } from './errors.js';
export type { RabbitOptions } from './rabbit-options.js';
export type { RpcServer, ServerOptions } from './server.js';
export { RpcTransport, type TransportOptions } from './transport.js';
