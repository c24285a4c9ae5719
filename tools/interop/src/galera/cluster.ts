import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { freePort, MariaDb, waitFor, type Sandbox } from '@ovnkeeper/testbed';

const PROVIDER = '/usr/lib/galera/libgalera_smm.so';

/**
 * Gives a joining node its data. MariaDB's own scripts come only with the package that sets up a system service.
 * The nodes share a disk, so the joiner's "address" is its data folder.
 */
const STATE_TRANSFER = `#!/bin/sh
set -e
while [ $# -gt 0 ]; do
  case $1 in --role) role=$2;; --address) joiner=$2;; --datadir) data=$2;; esac
  shift
done
cd "$data"
await() { until [ -s "$1" ]; do [ -d "$data" ] || exit 1; sleep 0.1; done; }
if [ "$role" = joiner ]; then
  echo "ready $data"
  await transferred
  cat transferred
else
  echo 'flush tables'
  await tables_flushed
  cp -a ib* aria_log* mysql neutron "$joiner"
  state=$(cat tables_flushed)
  mv tables_flushed "$joiner/transferred"
  echo continue
  echo "done $state"
fi
`;

export interface GaleraCluster {
  readonly nodes: readonly [MariaDb, MariaDb, MariaDb];
  /** Through haproxy, to the node that `prefer` chose. */
  readonly activeUrl: string;
  /** Through haproxy, to each node in turn. */
  readonly spreadUrl: string;
  /** Sends new connections to `node`. Those that are open stay where they are. */
  prefer(node: MariaDb): Promise<void>;
}

/** Three nodes on loopback that hold `dump`. haproxy checks nothing, so it also leads to a node that is unfit. */
export async function startGalera(sandbox: Sandbox, dump: Buffer): Promise<GaleraCluster> {
  await writeFile(sandbox.path('wsrep_sst_copy'), STATE_TRANSFER, { mode: 0o755 });
  process.env.PATH += `:${sandbox.directory}`;
  const nodes = await Promise.all([MariaDb.start(sandbox), MariaDb.start(sandbox), MariaDb.start(sandbox)]);
  await nodes[0].load(dump);
  for (const node of nodes) await node.process?.stop();
  const peers: string[] = [];
  for (const node of nodes) {
    const address = `127.0.0.1:${await freePort()}`;
    const options = [
      `gmcast.listen_addr=tcp://${address}`,
      `ist.recv_addr=127.0.0.1:${await freePort()}`,
      'gcache.size=16M',
      'repl.causal_read_timeout=PT3S',
    ];
    await node.resume([
      '--wsrep-on=ON',
      `--wsrep-provider=${PROVIDER}`,
      `--wsrep-provider-options=${options.join(';')}`,
      `--wsrep-cluster-address=gcomm://${peers.join()}`,
      `--wsrep-node-address=${address}`,
      '--wsrep-sst-method=copy',
      '--binlog-format=ROW',
      '--innodb-autoinc-lock-mode=2',
    ]);
    await waitFor(
      'the node to join',
      async () => (await statusOf(node, 'wsrep_local_state_comment')) === 'Synced',
    );
    peers.push(address);
  }

  const [active, spread, control] = [await freePort(), await freePort(), sandbox.freshPath('haproxy')];
  const servers = nodes.map(({ port }) => `  server node${port} 127.0.0.1:${port}`);
  const config = [
    ['global', `  stats socket ${control} level admin`, '  maxconn 500'],
    ['defaults', '  mode tcp', '  timeout connect 5s', '  timeout client 1h', '  timeout server 1h'],
    ['listen active', `  bind 127.0.0.1:${active}`, '  balance first', ...servers],
    ['listen spread', `  bind 127.0.0.1:${spread}`, '  balance roundrobin', ...servers],
  ];
  await writeFile(`${control}.cfg`, `${config.flat().join('\n')}\n`);
  sandbox.spawn('haproxy', ['-db', '-f', `${control}.cfg`]);

  const prefer = async (chosen: MariaDb): Promise<void> => {
    const commands = [
      `enable server active/node${chosen.port}`,
      ...nodes.filter((node) => node !== chosen).map(({ port }) => `disable server active/node${port}`),
    ];
    await once(
      connect(control)
        .end(`${commands.join(';')}\n`)
        .resume(),
      'close',
    );
  };
  await waitFor('haproxy', () => prefer(nodes[0]).then(() => true));
  const through = (port: number): string => nodes[0].url.replace(`:${nodes[0].port}/`, `:${port}/`);
  return { nodes, activeUrl: through(active), spreadUrl: through(spread), prefer };
}

export async function statusOf(node: MariaDb, name: string): Promise<string | undefined> {
  return (await node.query<{ Value: string }>('SHOW GLOBAL STATUS LIKE ?', [name]))[0]?.Value;
}
