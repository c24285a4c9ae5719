import type { Check } from '../checks/check.js';
import type { SoakCloud } from '../rig/cloud.js';
import type { Fleet } from '../rig/fleet.js';

/** A fault with promises of its own, which other faults would blur. It comes between two rounds. */
export interface Incident {
  name: string;
  /** Causes it, returns the promises that were broken meanwhile, and puts back what an operator would. */
  run(this: void): Promise<string[]>;
}

export interface Scene {
  cloud: SoakCloud;
  fleet: Fleet;
  /** Claims or releases some ports, which gives the servers something to write. */
  flipPorts(): Promise<unknown>;
  portStatus: Check;
}

/** What northd and the agents' pings write, and what follows from a port's `up`, whatever SQL holds. */
const NOT_FROM_SQL = new Set(['NB_Global', 'up', 'external_mac', 'status', '_version']);

/** Each row of NB as text, by its table and UUID. */
export async function northboundRows({ nb }: SoakCloud): Promise<Map<string, string>> {
  const tables = Object.entries(await nb.dump()).filter(([table]) => !NOT_FROM_SQL.has(table));
  const text = (row: object): string =>
    JSON.stringify(Object.entries(row).filter(([column]) => !NOT_FROM_SQL.has(column)));
  return new Map(tables.flatMap(([table, rows]) => rows.map((row) => [`${table} ${row._uuid}`, text(row)])));
}

/** The servers whose `/readyz` does not give this reason. */
export async function silentAbout(reason: RegExp, fleet: Fleet): Promise<string[]> {
  const pages = await Promise.all(fleet.servers.map((server) => server.get('/readyz').catch(() => '')));
  return fleet.servers.flatMap(({ daemon }, index) => (reason.test(pages[index] ?? '') ? [] : daemon.name));
}
