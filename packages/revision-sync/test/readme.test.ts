import { output, readmeExample, Sandbox } from '@ovnkeeper/testbed';
import t from 'tap';
import { startNorthbound } from './support/toy.js';

await t.test("the README's example writes its address set", async (t) => {
  const sandbox = Sandbox.for(t);
  const nb = await startNorthbound(sandbox);
  const example = await readmeExample(sandbox, 'revision-sync', { 'tcp:127.0.0.1:6641': nb.remote });
  t.equal(await output(process.execPath, [example]), 'list:blocked applied\n');
  t.match(await nb.rows('Address_Set'), [{ name: 'blocked', addresses: ['192.0.2.1', '192.0.2.2'] }]);
});
