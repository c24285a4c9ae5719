import {
  auditDrift,
  followDrift,
  GatewayAdmin,
  isMaintenanceLockHeld,
  MAINTENANCE_LOCK,
  openCloud,
  type Drift,
  type GatewayLoad,
  type ListedAgent,
  type RingNodeStatus,
} from '@ovnkeeper/neutron';
import { openAgents } from '../agents.js';
import { readRing } from '../ring.js';
import { onDemand, type Session } from '../session.js';

export interface Facts {
  readonly ring: readonly RingNodeStatus[];
  readonly lock: { readonly name: string; readonly held: boolean };
  readonly agents: readonly ListedAgent[];
  readonly gateways: GatewayLoad;
  readonly drift: Drift;
}

export type Sources = { readonly [Name in keyof Facts]: () => Promise<Facts[Name]> };

/** How each panel is read. What they open stays open until `close` and the session's end. With `auditMs`, drift is followed between audits. */
export function openSources(
  session: Session,
  { ping, auditMs }: { ping: boolean; auditMs: number | undefined },
): { sources: Sources; close(): Promise<void> } {
  const { settings, logger } = session;
  const agents = onDemand(() => openAgents(session));
  const admin = onDemand(async () => GatewayAdmin.open(await session.databases()));
  const cloud = onDemand(() => openCloud(settings, { extensions: session.extensions, logger }));
  let readDrift: ReturnType<typeof followDrift> | undefined;

  const sources: Sources = {
    ring: () => readRing(session),
    async lock() {
      await requireConnected(session, 'nb');
      return {
        name: MAINTENANCE_LOCK,
        held: await isMaintenanceLockHeld(await session.nb(), session.signal),
      };
    },
    async agents() {
      await requireConnected(session, 'nb', 'sb');
      const directory = await agents.get();
      if (ping) await directory.ovn.ping();
      await directory.ovn.settle({ signal: session.signal });
      return directory.list();
    },
    async gateways() {
      await requireConnected(session, 'nb', 'sb');
      return (await (await admin.get()).view()).load();
    },
    async drift() {
      await requireConnected(session, 'nb', 'sb');
      const open = await cloud.get();
      if (auditMs === undefined) return auditDrift(open, session.signal);
      return (readDrift ??= followDrift(open, auditMs))(session.signal);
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
