import type { Role } from '../../controller.js';
import { deadAgentLog, oldRingRowCleaner, reservationCleaner } from './cleaners.js';
import { floatingIpJanitor } from './floating-ip-janitor.js';

/** The jobs of neutron-periodic-workers. Each is safe to run on several servers, and beside Python. */
export const periodicControllers: Role = (settings) => [
  // The other quota drivers clear reservations in the API workers, or make none.
  ...(settings.quotas.quota_driver.endsWith('DbQuotaNoLockDriver') ? [reservationCleaner()] : []),
  floatingIpJanitor(),
  oldRingRowCleaner(),
  deadAgentLog(settings),
];
