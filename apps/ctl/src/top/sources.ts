import {
  GatewayAdmin,
  openCloud,
  planSync,
  type GatewayLoad,
  type OpenCloud,
  type RingNodeStatus,
} from '@ovnkeeper/neutron';
import { openAgentCache, readAgents, type ListedAgent } from '../agents.js';
import { readRing } from '../ring.js';
import { onDemand, type Session } from '../session.js';

export interface Drift {
  readonly auditedAt: Date;
  readonly examined: number;
  readonly units: readonly {
    unit: string;
    name: string | undefined;
    state: 'differs' | 'blocked' | 'in flight';
  }[];
  readonly sqlChanges: number;
}

export interface Facts {
  readonly ring: readonly RingNodeStatus[];
  readonly lock: { readonly name: string; readonly held: boolean };
  readonly agents: readonly ListedAgent[];
  readonly gateways: GatewayLoad;
  readonly drift: Drift;
}

export type Sources = { readonly [Name in keyof Facts]: () => Promise<Facts[Name]> };

const maintenanceLock = 'ovn_db_inconsistencies_periodics';

/** How each panel is read. What they open stays open until `close` and the session's end. */
export function openSources(session: Session, ping: boolean): { sources: Sources; close(): Promise<void> } {
  const { settings, logger } = session;
  const cache = onDemand(() => openAgentCache(session));
  const admin = onDemand(async () => {
    const [db, nb, sb] = await Promise.all([session.db(), session.nb(), session.sb()]);
    return GatewayAdmin.open({ db, settings, nb, sb });
  });
  const cloud = onDemand(() => openCloud(settings, { logger }));

  const sources: Sources = {
    ring: () => readRing(session),
    lock: async () => ({ name: maintenanceLock, held: await isLockHeld(session) }),
    async agents() {
      await requireConnected(session, 'nb', 'sb');
      const agents = await cache.get();
      if (ping) await agents.ping();
      return readAgents(session, agents);
    },
    async gateways() {
      await requireConnected(session, 'nb', 'sb');
      return (await (await admin.get()).view()).load();
    },
    async drift() {
      await requireConnected(session, 'nb', 'sb');
      return audit(await cloud.get(), session.signal);
    },
  };
  return { sources, close: async () => (await cloud.peek()?.catch(() => undefined))?.close() };
}

/** A replica keeps its last state through an outage, which must not pass for the present. */
async function requireConnected(session: Session, ...databases: ('nb' | 'sb')[]): Promise<void> {
  for (const database of databases) {
    if (!(await session[database]()).connected) {
      throw new Error(`reconnecting to the ${database === 'nb' ? 'north' : 'south'}bound database`);
    }
  }
}

/** OVSDB tells only those who ask for a lock, so this asks, and withdraws as soon as the answer is in. */
async function isLockHeld(session: Session): Promise<boolean> {
  await requireConnected(session, 'nb');
  const client = await session.nb();
  const withdraw = new AbortController();
  const held = client
    .whileLocked(maintenanceLock, () => Promise.resolve(false), withdraw.signal)
    .catch(() => true);
  try {
    // The first round trip may leave ahead of the request; the second cannot.
    for (let trips = 0; trips < 2; trips++) await client.barrier({ signal: session.signal, timeoutMs: 5000 });
  } finally {
    withdraw.abort();
  }
  return held;
}

async function audit(cloud: OpenCloud, signal: AbortSignal): Promise<Drift> {
  const { northbound, sql } = await planSync(cloud, { mode: 'log', signal });
  const units = northbound.units
    .filter(({ changes, blocked }) => changes.length > 0 || blocked !== undefined)
    .map(({ unit, name, blocked, recent }) => ({ unit, name, state: stateOf(blocked, recent) }));
  return { auditedAt: new Date(), examined: northbound.examined, units, sqlChanges: sql.length };
}

function stateOf(blocked: string | undefined, recent: boolean | undefined): Drift['units'][number]['state'] {
  if (blocked !== undefined) return 'blocked';
  return recent ? 'in flight' : 'differs';
}
