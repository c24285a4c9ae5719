export type { Finding, SqlChange, SqlPlan } from './sql-change.js';
