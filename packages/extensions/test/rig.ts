import { applySync, openCloud, planSync } from '@ovnkeeper/neutron';
import type { UnitKey } from '@ovnkeeper/revision-sync';
import { northboundContent, Sandbox, startCloud, type Overrides } from '@ovnkeeper/testbed';
import type { Test } from 'tap';
import { loadExtendedSettings } from '../src/index.js';

export const FIREWALL = '8cd2c4cc-c729-4e22-a40a-bcc776930d7a';
export const DEFAULT_FIREWALL = '5df1233b-74ae-4bc1-8242-ff5c2170ae8f';
export const GUARDED_PORT = 'ae0bd119-a32c-4160-a372-ea9627d2cc50';
export const MIRRORED_PORT = '320e075a-747c-41ca-aecf-96133852f16b';
export const EVPN_ROUTER = 'f0fd9923-bcb0-4825-825e-c8f973f38681';

/** The recorded cloud `plugins`, with the shipped extensions. */
export async function startRig(t: Test) {
  t.setTimeout(600_000);
  const base = { 'ovnkeeper.grace_period': 0 };
  const servers = await startCloud(Sandbox.for(t), 'plugins', base);
  const { nb } = servers;

  async function open(overrides: Overrides = {}) {
    await servers.configure({ ...base, ...overrides });
    const { settings, extensions } = await loadExtendedSettings({ args: servers.configArgs });
    return openCloud(settings, { extensions });
  }
  const cloud = await open();
  t.teardown(() => cloud.close());

  /** One line for each thing that a plan reports. */
  async function audit(scope?: UnitKey[], on = cloud) {
    const { northbound, findings } = await planSync(on, { mode: 'log', scope });
    return [
      ...northbound.units.flatMap(({ unit, changes, blocked, warnings }) => [
        ...changes.map((each) =>
          `${unit} ${each.kind} ${each.table} ${'field' in each ? each.field : ''}`.trim(),
        ),
        ...(blocked ? [`${unit} blocked: ${blocked}`] : []),
        ...warnings.map((warning) => `${unit} warning: ${warning}`),
      ]),
      ...findings.map(({ unit, severity, message }) => `${unit} ${severity}: ${message}`),
    ];
  }

  /** Returns the units that it could not put right. */
  async function repair(scope?: UnitKey[], on = cloud) {
    const plan = await planSync(on, { mode: 'repair', scope });
    const { northbound } = await applySync(on, plan, { allowMassDeletion: true });
    return northbound.filter(({ outcome }) => outcome !== 'applied').map(({ unit }) => unit);
  }

  /** Deletes a row, or takes it out of its parent. */
  async function remove(table: string, name: string, parent?: [table: string, column: string]) {
    const uuid = ['uuid', (await nb.rows(table, { name }))[0]!._uuid];
    await nb.transact(
      parent
        ? { op: 'mutate', table: parent[0], where: [], mutations: [[parent[1], 'delete', uuid]] }
        : { op: 'delete', table, where: [['_uuid', '==', uuid]] },
    );
  }

  const resetNorthbound = () => servers.resetNorthbound();
  return {
    nb,
    sql: servers.sql,
    resetNorthbound,
    cloud,
    open,
    audit,
    repair,
    remove,
    content: () => northboundContent(nb),
  };
}
