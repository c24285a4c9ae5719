import type { Journal } from '@ovnkeeper/revision-sync';
import { fixture, GatewayProbe, Sandbox, startCloud, type Overrides } from '@ovnkeeper/testbed';
import type { Test } from 'tap';
import { GroupKeeper, loadSettings, openCloud } from '../../src/index.js';
import { isPlacement } from '../../src/sync/cloud-sync.js';

/** A recorded cloud, with the two ways in which its placement is written: the sync's and the server's. */
export async function startOlderCloud(t: Test, recording: string, overrides: Overrides = {}) {
  const cloud = await startCloud(Sandbox.for(t), recording, { 'ovnkeeper.grace_period': 0, ...overrides });
  const probe = new GatewayProbe(cloud);
  const open = async () => openCloud(await loadSettings(cloud.configFiles), { everyColumn: true });

  const placement = async () => {
    const ports = new Map((await cloud.nb.rows('Logical_Router_Port')).map((row) => [row._uuid, row]));
    const routers = await cloud.nb.rows('Logical_Router');
    const groups = Object.entries(await probe.groups()).map(([name, group]) => [
      name,
      { ...group, uuid: '' },
    ]);
    return {
      lists: await probe.lists(),
      groups: Object.fromEntries(groups) as Awaited<ReturnType<typeof probe.groups>>,
      pins: Object.fromEntries(
        routers.flatMap((row) =>
          row.options.chassis ? [[row.external_ids['neutron:router_name'], row.options.chassis]] : [],
        ),
      ),
      misnamed: (await cloud.nb.rows('Gateway_Chassis')).flatMap(({ _uuid, name, chassis_name }) => {
        const port = [...ports.values()].find((row) => row.gateway_chassis.includes(_uuid));
        return name === `${port?.name}_${chassis_name}` ? [] : name;
      }),
    };
  };

  async function audit(options: { convert?: boolean } = {}) {
    await using opened = await open();
    const { units } = await opened.sync.plan('all', options);
    return {
      changes: units.flatMap((unit) => unit.changes.filter(isPlacement)),
      warnings: units.flatMap((unit) => unit.warnings.map((text) => `${unit.name}: ${text}`)),
    };
  }

  async function repair(options: { convert?: boolean } = {}, journal?: Journal) {
    await using opened = await open();
    const { units } = await opened.sync.repair(await opened.sync.plan('all', options), {
      allowMassDeletion: true,
      journal,
    });
    const failure = units.find(({ outcome }) => outcome !== 'applied');
    if (failure) throw new Error(`${failure.unit}: ${failure.reason}`);
  }

  /** Each pass is one of the server's, after a change of chassis. */
  async function reschedule(passes = 2) {
    await using opened = await open();
    const keeper = new GroupKeeper(opened);
    for (let pass = 0; pass < passes; pass++) {
      const failure = (await keeper.reschedule()).units.find(({ outcome }) => outcome !== 'applied');
      if (failure) throw new Error(`${failure.unit}: ${failure.reason}`);
    }
  }

  const reset = () =>
    Promise.all([
      cloud.resetNorthbound(),
      cloud.sb.replace({ file: fixture(`clouds/${recording}/sb.db.gz`) }),
    ]);
  return { ...cloud, probe, recorded: await placement(), open, placement, audit, repair, reschedule, reset };
}

export const hostsOf = (list = '') => list.split(' ').map((member) => member.replace(/=.*/, ''));
export const primaries = (lists: Record<string, string>) =>
  Object.fromEntries(Object.entries(lists).map(([name, list]) => [name, hostsOf(list)[0]]));
