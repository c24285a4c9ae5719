/** What Nova is told about one port of one instance. */
export interface NovaEvent {
  name: 'network-vif-plugged' | 'network-vif-unplugged' | 'network-vif-deleted' | 'network-changed';
  serverId: string;
  portId: string;
  /** Only plug and unplug events have one. */
  status?: 'completed' | 'failed';
}

/** The columns of Neutron's `ports` table that decide whether Nova cares. */
export interface NovaPort {
  id: string;
  device_id: string;
  device_owner: string;
}

/**
 * The event for a change of status, if Nova wants one. `previous` is undefined for a new port.
 *
 * @example
 * notifier.notify(statusEvent(port, 'DOWN', 'ACTIVE'));
 */
export function statusEvent(
  port: NovaPort,
  previous: string | undefined,
  current: string,
): NovaEvent | undefined {
  if (previous === 'ACTIVE' && current === 'DOWN') {
    return eventFor(port, { name: 'network-vif-unplugged', status: 'completed' });
  }
  if (previous !== undefined && previous !== 'DOWN' && previous !== 'BUILD') return undefined;
  if (current === 'ACTIVE') return pluggedEvent(port);
  if (current === 'ERROR') return eventFor(port, { name: 'network-vif-plugged', status: 'failed' });
  return undefined;
}

/** For a port that was wired with no change of status, as on the target of a live migration. */
export function pluggedEvent(port: NovaPort): NovaEvent | undefined {
  return eventFor(port, { name: 'network-vif-plugged', status: 'completed' });
}

/** For an updated port, and for each port that gains or loses a floating IP. */
export function changedEvent(port: NovaPort): NovaEvent | undefined {
  return eventFor(port, { name: 'network-changed' });
}

export function deletedEvent(port: NovaPort): NovaEvent | undefined {
  return eventFor(port, { name: 'network-vif-deleted' });
}

function eventFor(port: NovaPort, kind: Pick<NovaEvent, 'name' | 'status'>): NovaEvent | undefined {
  if (!port.device_owner.startsWith('compute:') || !looksLikeUuid(port.device_id)) return undefined;
  return { ...kind, serverId: port.device_id, portId: port.id };
}

// OpenStack accepts every spelling that Python's uuid module does.
function looksLikeUuid(text: string): boolean {
  return /^\{*[0-9a-fA-F]{32}\}*$/.test(text.replace(/urn:|uuid:|-/g, ''));
}
