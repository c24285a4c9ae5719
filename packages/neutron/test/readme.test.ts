import { output, readmeExample, Sandbox, startCloud } from '@ovnkeeper/testbed';
import t from 'tap';

await t.test("the README's example finds and repairs a disabled router", async (t) => {
  const sandbox = Sandbox.for(t);
  const { nb, configFiles } = await startCloud(sandbox, 'basic');
  const [router] = await nb.rows('Logical_Router');
  await nb.update('Logical_Router', router!._uuid, { enabled: false });

  const example = await readmeExample(sandbox, 'neutron', {
    "['/etc/neutron/neutron.conf', '/etc/neutron/plugins/ml2/ml2_conf.ini']": JSON.stringify(configFiles),
  });
  const unit = String(router!.name).replace('neutron-', 'router:');
  t.equal(await output(process.execPath, [example]), `update Logical_Router\n${unit} applied\n`);
  t.match(await nb.rows('Logical_Router'), [{ enabled: true }]);
});
