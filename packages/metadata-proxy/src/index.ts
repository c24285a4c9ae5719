export { indexInstances } from './instances.js';
export type { Caller, FindInstances, Instance, InstancePort } from './instances.js';
export type { NovaTls } from './nova-tls.js';
export type { NovaOptions } from './nova.js';
export { createMetadataProxy } from './proxy.js';
export type { Logger, MetadataProxy, MetadataProxyOptions } from './proxy.js';
export type { ListenOptions } from './unix-socket.js';
/** @internal */
export { AnswerCounts } from './answer-counts.js';
/** @internal */
export { ProxyProcess } from './proxy-process.js';
/** @internal */
export { serveForAgent } from './serve-for-agent.js';
