export { listenerOptions, loggingOptions } from './common-options.js';
export {
  checkFlags,
  defaultValues,
  loadConfig,
  type Config,
  type Entry,
  type LoadOptions,
} from './config.js';
export { ConfigError, describeOrigin, type Origin } from './errors.js';
export type { Environment, Search } from './files.js';
export { listFlags, type Flag } from './flags.js';
export { inGroup, type InGroup, type Option, type Options, type ValueOf, type Values } from './options.js';
export { sampleConfig } from './sample.js';
export { secretsIn } from './secrets.js';
export {
  resolveSqlConnection,
  type DatabaseSection,
  type SqlConnection,
  type SqlTls,
} from './sql-connection.js';
