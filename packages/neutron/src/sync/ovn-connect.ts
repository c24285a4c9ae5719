import { northbound, southbound, type Northbound, type Southbound } from '@ovnkeeper/ovn';
import {
  connect,
  ConnectionError,
  describeWriter,
  type Client,
  type ConnectOptions,
  type Database,
  type Tables,
} from '@ovnkeeper/ovsdb';
import { ovnEndpoint, type Settings } from '../settings/index.js';

export type OvnConnectOptions = Omit<ConnectOptions, 'remotes' | 'tls'>;

/** Connects to the leader of the database that `[ovn] ovn_nb_connection` names. */
export function connectNorthbound(
  settings: Settings,
  options: OvnConnectOptions = {},
): Promise<Client<Northbound>> {
  return connectOvn(northbound, 'nb', settings, options);
}

/** Connects to any member or relay of the database that `[ovn] ovn_sb_connection` names. */
export function connectSouthbound(
  settings: Settings,
  options: OvnConnectOptions = {},
): Promise<Client<Southbound>> {
  return connectOvn(southbound, 'sb', settings, { leaderOnly: false, ...options });
}

async function connectOvn<T extends Tables>(
  database: Database<T>,
  side: 'nb' | 'sb',
  settings: Settings,
  options: OvnConnectOptions,
): Promise<Client<T>> {
  const { ovn } = settings;
  try {
    return await connect(database, {
      ...ovnEndpoint(settings, side),
      timeoutMs: ovn.ovsdb_connection_timeout * 1000,
      probeIntervalMs: ovn.ovsdb_probe_interval,
      maxBackoffMs: Math.min(ovn.ovsdb_retry_max_interval, 8) * 1000,
      ...options,
      comment: options.comment ?? describeWriter(),
    });
  } catch (error) {
    if (!(error instanceof ConnectionError)) throw error;
    const hint =
      error.reason === 'wrong-database' ? '; are ovn_nb_connection and ovn_sb_connection swapped?' : '';
    throw new ConnectionError(error.reason, `[ovn] ovn_${side}_connection: ${error.message}${hint}`, {
      cause: error,
    });
  }
}
