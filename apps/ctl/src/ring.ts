import { listRingNodes, OVNKEEPER_RING_GROUP, type RingNodeStatus } from '@ovnkeeper/neutron';
import type { Command } from 'commander';
import type { Run, Session } from './session.js';
import { age, tableWithin } from './table.js';

export function addRingCommand(program: Command, run: Run): void {
  program
    .command('ring')
    .description("the hash ring's nodes, the age of their heartbeats and their shares")
    .action(() =>
      run(async (session) => {
        const nodes = await readRing(session);
        session.print(nodes, () =>
          nodes.length > 0 ? ringTable(nodes, session.terminal.stdout.columns) : 'The ring has no nodes.',
        );
      }),
    );
}

export async function readRing(session: Session): Promise<RingNodeStatus[]> {
  const expiryMs = { [OVNKEEPER_RING_GROUP]: session.settings.ovnkeeper.ring_node_timeout * 1000 };
  return listRingNodes(await session.db(), expiryMs);
}

function ringTable(nodes: readonly RingNodeStatus[], columns: number | undefined): string {
  return tableWithin(
    columns,
    'NODE',
    ['GROUP', 'HOST', 'STATE', 'HEARTBEAT', 'SHARE %', 'NODE'],
    nodes.map(({ group, hostname, live, ageMs, share, id }) => [
      group,
      hostname,
      live ? 'live' : 'expired',
      `${age(ageMs)} ago`,
      Math.round(share * 100),
      id,
    ]),
  );
}
