export {
  checkIsOvnCloud,
  hasExtensionDriver,
  hasServicePlugin,
  type ExtensionDriver,
  type ServicePlugin,
} from './plugins.js';
export {
  defaultSettings,
  loadNeutronConfig,
  loadSettings,
  neutronOptions,
  type Settings,
  type SettingsOverrides,
  type SettingsSource,
} from './settings.js';
export { certificateFiles, ovnEndpoint } from './endpoints.js';
export { asSaved, savedOf, type Saved } from './as-saved.js';
