// node burst.js CONTENDER REQUESTS: simultaneous requests from a VM, through real OVN and haproxy.
import { MetadataRig, waitFor } from '@ovnkeeper/testbed';
import { fileURLToPath } from 'node:url';
import { PATIENCE_MS, runScenario, startContender } from './contender.js';

export interface BurstFigures {
  failures: number;
}

await runScenario(async (sandbox, contender): Promise<BurstFigures> => {
  const rig = await MetadataRig.start(sandbox);
  const network = await rig.addNetwork(['192.0.2.2/24']);
  const instance = await rig.boot(network, ['192.0.2.5/24']);
  await startContender(sandbox, contender, rig.host);
  await waitFor('haproxy', () => rig.host.haproxyPid(network.id), PATIENCE_MS);
  await instance.served();

  const guest = fileURLToPath(new URL('burst-guest.js', import.meta.url));
  const requests = Number(process.argv[3]);
  const served = await instance.vm.namespace.output(process.execPath, guest, String(requests), instance.id);
  return { failures: requests - Number(served) };
});
