// Zed marks no gateway port, and in older releases a router's port names its router by the bare id.
import { Sandbox, startCloud, wire } from '@ovnkeeper/testbed';
import t from 'tap';
import { ovnkeeper } from '../run-command.js';

const { configArgs, nb, sb } = await startCloud(Sandbox.for(t), 'zed-full');
const json = async (args: string) =>
  JSON.parse((await ovnkeeper([...configArgs, ...args.split(' '), '--format', 'json'])).stdout);
const [FLOATING_IP, GATEWAY] = ['203.0.113.64', '203.0.113.14'];

await t.test('trace translates at the gateway', async (t) => {
  const last = async (args: string) => (await json(`trace ${args}`)).hops.at(-1).packet;
  t.match(await last('vrrp1 192.0.2.9 icmp'), { source: GATEWAY });
  t.match(await json(`trace 192.0.2.9 ${FLOATING_IP} tcp/80`), { verdict: 'delivered' });
  t.same(await last(`192.0.2.9 ${FLOATING_IP} gre`), {
    source: '192.0.2.9',
    destination: '10.1.0.39',
    protocol: 47,
  });
});

await t.test('a MAC binding is stale only if it is wrong', async (t) => {
  const ports = (await nb.rows('Logical_Router_Port')).filter(({ networks }) =>
    networks.join().includes('203.0.113.'),
  );
  const main = ports.find(({ networks }) => networks.includes(`${GATEWAY}/24`));
  const other = ports.find((port) => port !== main);
  const [binding] = await sb.rows('Port_Binding', { logical_port: other?.name });
  async function staleAfterLearning(mac: string) {
    await sb.transact({ op: 'delete', table: 'MAC_Binding', where: [] });
    for (const ip of [FLOATING_IP, GATEWAY])
      await sb.insert('MAC_Binding', {
        ip,
        mac,
        logical_port: other?.name,
        datapath: wire.uuid(binding?.datapath),
      });
    return (await json('check --wait 0')).findings.filter(({ code }) => code === 'stale-mac-binding').length;
  }
  t.equal(await staleAfterLearning(main?.mac), 0);
  t.equal(await staleAfterLearning('fa:16:3e:de:ad:01'), 2);
});
