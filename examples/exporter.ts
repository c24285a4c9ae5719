// A Prometheus exporter for OVN's northbound database. It answers from a replica, so a scrape costs the server nothing.
//
//   node exporter.js unix:/run/ovn/ovnnb_db.sock 127.0.0.1:9476
import { once } from 'node:events';
import { northbound } from '@ovnkeeper/ovn';
import { connect, countersOf, follow } from '@ovnkeeper/ovsdb';
import { startListener, type Metric } from '@ovnkeeper/service';

const [remotes = '', listen] = process.argv.slice(2);

const client = await connect(northbound, { remotes, leaderOnly: false, retry: true });
const nb = await client.monitor({
  NB_Global: ['nb_cfg', 'hv_cfg'],
  Logical_Switch: ['name', 'ports'],
  Logical_Switch_Port: ['up'],
  // No columns: the rows are only counted.
  ACL: [],
});

function metrics(): Metric[] {
  const [global] = nb.rows('NB_Global');
  const ports = nb.rows('Logical_Switch').flatMap((network) => {
    const members = follow(nb, 'Logical_Switch', network, 'ports');
    const up = members.filter((port) => port.up).length;
    return [
      { labels: { switch: network.name, state: 'up' }, value: up },
      { labels: { switch: network.name, state: 'down' }, value: members.length - up },
    ];
  });
  return [
    { name: 'ovn_switch_ports', type: 'gauge', help: 'Ports of each switch, by state.', value: ports },
    { name: 'ovn_acls', type: 'gauge', help: 'ACLs.', value: nb.count('ACL') },
    {
      name: 'ovn_hypervisor_lag',
      type: 'gauge',
      help: 'How many generations the slowest chassis is behind.',
      value: global ? Number(global.nb_cfg) - Number(global.hv_cfg) : [],
    },
    {
      name: 'ovn_connections_total',
      type: 'counter',
      help: 'Connections that this exporter has made.',
      value: countersOf(client).connections,
    },
  ];
}

const listener = await startListener({
  listen,
  logger: console,
  metrics,
  // A replica keeps its rows through an outage, so /readyz says when they are stale.
  checks: () => ({ northbound: nb.ready ? undefined : 'not connected' }),
});
await once(process, 'SIGTERM');
await Promise.all([listener?.close(), client.close()]);
