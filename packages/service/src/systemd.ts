import type { Environment } from '@ovnkeeper/oslo-config';
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import type { Logger } from './logger.js';

/**
 * Tells systemd, if it started this process with `Type=notify`. Never throws.
 * Node has no Unix datagram sockets, so this runs systemd-notify, and the unit needs `NotifyAccess=all`.
 */
export async function notifySystemd(
  state: 'ready' | 'stopping',
  env: Environment,
  logger: Pick<Logger, 'warn'>,
): Promise<void> {
  if (!env.NOTIFY_SOCKET) return;
  // Without --no-block the helper lives until systemd has read the message, and so can tell whose it is.
  const args = [`--pid=${process.pid}`, `${state.toUpperCase()}=1`];
  try {
    await promisify(execFile)('systemd-notify', args, { env, timeout: 10_000 });
  } catch (error) {
    logger.warn({ error, state }, 'Could not notify systemd');
  }
}
