import { hasServicePlugin } from '@ovnkeeper/neutron';
import type { Role } from '../../../controller.js';
import { placementController } from './controller.js';

export const placementControllers: Role = (settings) =>
  hasServicePlugin(settings, 'placement') ? [placementController()] : [];
