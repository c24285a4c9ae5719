import { fromJsonColumn } from '../db/json-column.js';
import type { Database } from '../db/tables/index.js';

/** How an agent names a port: by MAC address, by id, or by an interface that is named after the id. @internal */
export interface Device {
  name: string;
  /** Tells apart ports that have one MAC address on several networks. */
  pciSlot: string | undefined;
}

const INTERFACE_PREFIX = /^(tap|qvo|sg-)/;
const MAC_ADDRESS = /^([0-9a-f]{2}:){5}[0-9a-f]{2}$/i;
const ID_OR_ITS_START = /^[0-9a-f-]{1,36}$/i;

/** The id of each device's port, in order; undefined where there is none, or the name fits several ids. Upstream: `_device_to_port_id`. @internal */
export async function findPortIds(db: Database, devices: readonly Device[]): Promise<(string | undefined)[]> {
  const macs = devices.map(({ name }) => name).filter((name) => MAC_ADDRESS.test(name));
  // No index starts with the address, so all devices share one scan.
  const byMac =
    macs.length === 0
      ? []
      : await db
          .selectFrom('ports')
          .leftJoin('ml2_port_bindings as binding', 'binding.port_id', 'ports.id')
          .select(['ports.id', 'ports.mac_address', 'binding.profile'])
          .where('ports.mac_address', 'in', macs)
          .execute();

  const ids: (string | undefined)[] = [];
  for (const { name, pciSlot } of devices) {
    const port = byMac.findLast(
      ({ mac_address, profile }) =>
        mac_address.toLowerCase() === name.toLowerCase() &&
        (!pciSlot || fromJsonColumn(profile).pci_slot === pciSlot),
    );
    ids.push(port?.id ?? (await completeId(db, name.replace(INTERFACE_PREFIX, ''))));
  }
  return ids;
}

async function completeId(db: Database, start: string): Promise<string | undefined> {
  if (!ID_OR_ITS_START.test(start)) return undefined;
  const matches = await db
    .selectFrom('ports')
    .select('id')
    .where('id', 'like', `${start}%`)
    .limit(2)
    .execute();
  return matches.length === 1 ? matches[0]?.id : undefined;
}
