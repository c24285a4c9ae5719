export type { Database } from './tables/index.js';
export { inTransaction } from './transactions.js';
