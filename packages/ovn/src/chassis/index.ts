export { chassisFacts, type Chassis } from './facts.js';
