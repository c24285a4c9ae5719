import { waitFor, wire, type OvsdbAccess, type PlainRow } from '@ovnkeeper/testbed';
import type { Dice } from './dice.js';

const BINDING_WAIT_MS = 5000;
const PHYSNETS = 'physnet1:br-one,physnet2:br-two';
export const COMPUTE_HOSTS = ['compute1', 'compute2'];
const CMS_OPTIONS = {
  gateway1: 'enable-chassis-as-gw,availability-zones=az1',
  gateway2: 'enable-chassis-as-gw,availability-zones=az1:az2',
  gateway3: 'enable-chassis-as-gw',
  compute1: 'availability-zones=az1',
  compute2: '',
};

/** Makes the southbound writes of ovn-controller, for chassis that do not exist. */
export class Hosts {
  readonly #nb: OvsdbAccess;
  readonly #sb: OvsdbAccess;

  constructor(nb: OvsdbAccess, sb: OvsdbAccess) {
    this.#nb = nb;
    this.#sb = sb;
  }

  async register(dice: Dice): Promise<void> {
    for (const [hostname, options] of Object.entries(CMS_OPTIONS))
      await this.add(dice.uuid(), hostname, options);
  }

  async add(name: string, hostname: string, cmsOptions: string): Promise<void> {
    const index = (await this.#sb.rows('Chassis')).length;
    const encap = { type: 'geneve', ip: `192.0.2.${index + 11}`, chassis_name: name };
    const other_config = wire.map({
      'ovn-bridge-mappings': `${PHYSNETS},rack${(index % 2) + 1}:br-rack`,
      'ovn-cms-options': cmsOptions,
      'datapath-type': 'system',
    });
    // Zed reads the copy that older ovn-controllers keep in external_ids.
    const chassis = {
      name,
      hostname,
      other_config,
      external_ids: other_config,
      encaps: ['named-uuid', 'encap'],
    };
    const status = { name, chassis: ['named-uuid', 'chassis'], nb_cfg_timestamp: Date.now() };
    await this.#sb.transact(
      { op: 'insert', table: 'Encap', 'uuid-name': 'encap', row: encap },
      { op: 'insert', table: 'Chassis', 'uuid-name': 'chassis', row: chassis },
      { op: 'insert', table: 'Chassis_Private', row: status },
    );
  }

  /** Neutron binds ports only to hosts whose agents answer. */
  async heartbeat(): Promise<void> {
    const [global] = await this.#nb.rows('NB_Global');
    const row = { nb_cfg: global?.nb_cfg as number, nb_cfg_timestamp: Date.now() };
    const where = [['nb_cfg', '!=', row.nb_cfg]];
    await this.#sb.transact({ op: 'update', table: 'Chassis_Private', where, row });
  }

  /** Brings a port up on a host, or down without one. A port that ovn-northd does not bind is left alone. */
  async plug(portId: string, hostname?: string): Promise<void> {
    if ((await this.#nb.rows('Logical_Switch_Port', { name: portId })).length === 0) return;
    const findBinding = async (): Promise<PlainRow | undefined> =>
      (await this.#sb.rows('Port_Binding', { logical_port: portId }))[0];
    const binding = await waitFor('a port binding', findBinding, BINDING_WAIT_MS).catch(() => undefined);
    if (!binding) return;
    const [chassis] = hostname ? await this.#sb.rows('Chassis', { hostname }) : [];
    await this.#sb.update('Port_Binding', binding._uuid, {
      chassis: chassis ? wire.uuid(chassis._uuid) : wire.set(),
      up: chassis !== undefined,
    });
  }
}
