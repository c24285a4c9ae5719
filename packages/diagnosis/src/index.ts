export type { Finding } from './finding.js';
export { Inspector, inspectorOf, type Sources } from './state/inspector.js';
