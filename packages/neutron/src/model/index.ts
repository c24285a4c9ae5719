export { neutronModel, type ModelOptions } from './neutron-model.js';
export { sqlRevisionStore } from './revisions.js';
