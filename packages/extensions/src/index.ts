export {
  commandOptions,
  loadExtendedSettings,
  loadExtensions,
  type Extended,
  type LoadedExtensions,
} from './load.js';
export { shippedExtensions } from './shipped.js';
