export { neutronModel, type ModelOptions } from './neutron-model.js';
export { sqlRevisionStore } from './revisions.js';
export { externalId, routerPortName, unitKey } from './names.js';
