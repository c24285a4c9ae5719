// A hypervisor changes from Neutron's agent to ours and back, under running instances.
import {
  isolate,
  METADATA_URLS,
  MetadataRig,
  Sandbox,
  spawnUpstreamAgent,
  waitFor,
  withoutReference,
  type RigNetwork,
} from '@ovnkeeper/testbed';
import t from 'tap';

const skip = withoutReference || isolate();
const PATIENCE_MS = 240_000;

// The rate limit is on, so that its part of haproxy's configuration is compared too.
const settings = {
  'metadata_rate_limiting.rate_limit_enabled': true,
  'metadata_rate_limiting.base_query_rate_limit': 1000,
  'metadata_rate_limiting.burst_query_rate_limit': 500,
};

await t.test("a switch from Neutron's agent, and back", { skip, timeout: 900_000 }, async (t) => {
  const sandbox = Sandbox.for(t);
  const rig = await MetadataRig.start(sandbox);
  const { host, central } = rig;
  const keys = async () => (await central.sb.rows('Chassis_Private'))[0]?.external_ids;
  const addressesOf = async ({ namespace }: RigNetwork) =>
    (await namespace.output('ip', '-brief', 'address')).split(/\s+/).sort();
  const startUpstream = () =>
    spawnUpstreamAgent(sandbox, 'neutron-ovn-metadata-agent', host.configArgs(settings));

  const old = await rig.addNetwork(['192.0.2.2/24', '203.0.113.2/24']);
  const onOld = await rig.boot(old, ['192.0.2.5/24', '2001:db8::5/64']);
  let upstream = await startUpstream();
  await waitFor("Neutron's haproxy", () => host.haproxyPid(old.id), PATIENCE_MS);
  t.equal(await onOld.served(), onOld.id, "Neutron's agent serves");
  const before = { parts: await rig.partsOf(old), keys: await keys(), addresses: await addressesOf(old) };
  await upstream.stop('SIGKILL');

  // With its user named, Neutron's haproxy is left running.
  let ours = await host.startAgent({ ...settings, 'DEFAULT.metadata_proxy_user': 'root' });
  await waitFor('the adoption', () => ours.stderr.includes('adopted=true'));
  t.strictSame(await rig.partsOf(old), before.parts, 'the namespace, veth, port and haproxy are the same');
  t.strictSame(await addressesOf(old), before.addresses);
  t.equal(await onOld.served(4), onOld.id);
  t.equal(await onOld.served(6), onOld.id);

  const fresh = await rig.addNetwork(['192.0.2.2/24']);
  const onFresh = await rig.boot(fresh, ['192.0.2.5/24']);
  t.equal(await onFresh.served(), onFresh.id);
  const forged = await onOld.vm.fetch(METADATA_URLS[4], '-H', `X-OVN-Network-ID: ${fresh.id}`);
  t.equal(forged.status, 400, "behind Neutron's haproxy, which appends headers, a guest's copy is refused");

  await ours.stop();
  ours = await host.startAgent(settings);
  const isReplaced = (network: RigNetwork, pid: unknown) => (host.haproxyPid(network.id) ?? pid) !== pid;
  await waitFor('a haproxy without privileges', () => isReplaced(old, before.parts.haproxy));
  await waitFor('both networks', () => ours.stderr.match(/adopted=true/g)?.length === 2);
  t.equal(await onOld.served(), onOld.id);

  const [row] = await central.sb.rows('Chassis_Private');
  await central.sb.setKey(
    'Chassis_Private',
    row!._uuid,
    'external_ids',
    'neutron:ovn-metadata-id',
    undefined,
  );
  await waitFor('the id to be derived anew', async () => (await keys())['neutron:ovn-metadata-id']);
  t.strictSame(await keys(), before.keys, "the keys and the agent's id are Neutron's own");

  const { haproxy: ourHaproxy, ...wiring } = await rig.partsOf(fresh);
  const ourOther = host.haproxyPid(old.id);
  await ours.stop();
  upstream = await startUpstream();
  // Neutron's agent replaces a haproxy whose configuration is not its own to the letter.
  await waitFor(
    "Neutron's haproxy",
    () => isReplaced(fresh, ourHaproxy) && isReplaced(old, ourOther),
    PATIENCE_MS,
  );
  t.equal(await onFresh.served(), onFresh.id, "Neutron's agent serves again");
  t.equal(await onOld.served(), onOld.id);
  t.has(await rig.partsOf(fresh), wiring, 'it keeps our namespace, veth and port');
  t.has(await rig.partsOf(old), { ...before.parts, haproxy: host.haproxyPid(old.id) }, 'and its own');

  await onFresh.vm.unplug();
  const removed = async () => Object.keys(await rig.partsOf(fresh)).length === 0;
  await waitFor("Neutron's agent to remove what ours made", removed, PATIENCE_MS);
});
