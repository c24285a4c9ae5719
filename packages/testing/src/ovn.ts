import { output, waitFor, type Process } from '@ovnkeeper/private-servers';
import { OvsdbServer, type OvsdbAccess } from './ovsdb-server.js';
import type { Sandbox } from './sandbox.js';

/** The schemas of the OVN and Open vSwitch that Debian installed. */
export const installedSchemas = {
  northbound: '/usr/share/ovn/ovn-nb.ovsschema',
  southbound: '/usr/share/ovn/ovn-sb.ovsschema',
  vswitch: '/usr/share/openvswitch/vswitch.ovsschema',
};

/** Runs ovn-northd between two databases. It needs no isolation. */
export function startNorthd(sandbox: Sandbox, { nb, sb }: { nb: OvsdbAccess; sb: OvsdbAccess }): Process {
  return sandbox.spawn('ovn-northd', [
    `--ovnnb-db=${nb.remote}`,
    `--ovnsb-db=${sb.remote}`,
    `--unixctl=${sandbox.freshPath('northd')}.ctl`,
  ]);
}

export interface OvnCentral {
  nb: OvsdbServer;
  sb: OvsdbServer;
  northd: Process;
  nbctl(...args: string[]): Promise<string>;
  sbctl(...args: string[]): Promise<string>;
}

/** Empty NB and SB databases of the installed OVN, and ovn-northd. */
export async function startOvnCentral(sandbox: Sandbox): Promise<OvnCentral> {
  const [nb, sb] = await Promise.all([
    OvsdbServer.start(sandbox, { schema: installedSchemas.northbound }),
    OvsdbServer.start(sandbox, { schema: installedSchemas.southbound }),
  ]);
  const northd = startNorthd(sandbox, { nb, sb });
  await waitFor('ovn-northd to start', async () => (await sb.rows('SB_Global')).length);
  return {
    nb,
    sb,
    northd,
    nbctl: (...args) => output('ovn-nbctl', [`--db=${nb.remote}`, '--timeout=120', ...args]),
    sbctl: (...args) => output('ovn-sbctl', [`--db=${sb.remote}`, '--timeout=120', ...args]),
  };
}
