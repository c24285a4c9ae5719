export {
  commandOptions,
  loadExtendedSettings,
  loadExtensions,
  type Extended,
  type LoadedExtensions,
} from './load.js';
export { shippedExtensions } from './shipped.js';
/** @internal */
export { uncheckedPlugins } from './shipped.js';
