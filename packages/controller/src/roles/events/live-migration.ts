import { isLive, isMigrating, readPorts, type Flip, type Releases } from '@ovnkeeper/neutron';
import { chassisFacts, raiseGeneration, type sb } from '@ovnkeeper/ovn';
import { ExpiringMap } from '@ovnkeeper/work-queue';
import type { Context } from '../../context.js';
import type { Controller } from '../../controller.js';
import { NOVA_WAIT_MS } from '../../nova-wait.js';
import { currentReleases } from '../../shared/releases.js';
import { applyPortStatus, flipOf } from './apply-port-status.js';
import { portBindingOf, SWITCH_PORT_COLUMNS, switchPortOf } from '../../shared/switch-ports.js';

const POLL_MS = 50;
/** The longest that a new generation is held back for chassis that have not answered the last one. */
const ROUND_MS = 3000;

/** A chassis has claimed a port that stayed up throughout. */
interface Claim {
  /** None at the end of a migration: that is no event for Nova, but the status may have been waiting for it. */
  flip?: Flip;
  /** The UUID of a migration's target. Without one, the port has simply moved, as after an evacuation. */
  target?: string;
  /** Once the target reports this generation, it has installed the port's flows. */
  awaited?: { generation: number | bigint; since: number };
}

/** Tells Nova when a new host is ready for a port whose status gives no sign of it. */
export function liveMigration(): Controller {
  const claims = new ExpiringMap<Claim>(NOVA_WAIT_MS);
  let lookedBack = false;
  let lastRaisedAt = -Infinity;

  return {
    name: 'live-migration',
    // It only raises nb_cfg.
    whileNorthboundIsLost: 'writes',
    yieldsToPython: true,
    northbound: { Logical_Switch_Port: SWITCH_PORT_COLUMNS, NB_Global: ['nb_cfg', 'external_ids'] },
    southbound: {
      Port_Binding: ['logical_port', 'chassis', 'additional_chassis'],
      Chassis_Private: ['name', 'nb_cfg'],
    },

    watch(context, enqueue) {
      context.nb.onChange('NB_Global', ({ row, previous }) => {
        if (row.nb_cfg !== previous?.nb_cfg) lastRaisedAt = performance.now();
      });
      context.sb.onChange('Port_Binding', ({ kind, row, previous }) => {
        const claim = kind === 'update' ? claimIn(context, row, previous) : undefined;
        if (!claim) return;
        claims.set(row.logical_port, claim);
        enqueue(row.logical_port, row);
      });
    },

    /** A claim made while no server ran leaves no trace of whether Nova heard, so young ones are told again. */
    async keys(context) {
      if (!lookedBack) {
        const claimed = context.sb.rows('Port_Binding').filter((row) => targetsOf(row).length > 0);
        for (const port of await readPorts(
          context.db,
          claimed.map((row) => row.logical_port),
        )) {
          const [target] = targetsOf(portBindingOf(context, port.id));
          const isYoung = Date.now() - Number(port.updated_at) < NOVA_WAIT_MS;
          if (target && isYoung && isMigrating(port) && !claims.get(port.id))
            claims.set(port.id, migrationTo(target));
        }
        lookedBack = true;
      }
      return claims.keys();
    },

    async reconcile(portIds, turn) {
      const releases = await currentReleases(turn);
      const open = new Map<string, Claim>();
      for (const id of portIds) {
        const claim = claims.get(id);
        if (claim && isHeeded(releases, claim) && stillStands(turn, id, claim)) open.set(id, claim);
        else claims.settle(id, claim);
      }
      if (performance.now() - lastRaisedAt > ROUND_MS || !isRoundUnderWay(turn))
        await startWaits(turn, releases, [...open.values()]);

      const ready = [...open].filter(([, claim]) => hasFlows(turn, releases, claim)).map(([id]) => id);
      await applyPortStatus(turn, ready, (id) => ({ flip: open.get(id)?.flip, heldBy: undefined }));

      const waiting: string[] = [];
      const timeoutMs = turn.settings.ovnkeeper.migration_timeout * 1000;
      for (const [id, claim] of open) {
        const isReady = ready.includes(id);
        const isLate = !isReady && performance.now() - (claim.awaited?.since ?? Infinity) > timeoutMs;
        if (isLate)
          turn.logger.warn(
            { port: id },
            "the migration's target did not install its flows in time; Nova is not told",
          );
        if (isReady || isLate) claims.settle(id, claim);
        else waiting.push(id);
      }
      return { againInMs: POLL_MS, keys: waiting };
    },
  };
}

function targetsOf(binding: sb.PortBinding | undefined): readonly string[] {
  return binding?.additional_chassis ?? [];
}

/** Handling a migration leaves the revision as it is, so nothing shows whether someone else has done so. */
function migrationTo(target: string): Claim {
  return { target, flip: { firstHand: true, revision: NaN } };
}

function claimIn(context: Context, row: sb.PortBinding, previous: sb.PortBinding): Claim | undefined {
  const port = switchPortOf(context, row.logical_port);
  if (!port || !isLive(port)) return undefined;
  const target = targetsOf(row).find((uuid) => !targetsOf(previous).includes(uuid));
  if (target) return migrationTo(target);
  const hasMoved =
    row.chassis !== undefined && previous.chassis !== undefined && row.chassis !== previous.chassis;
  const migrationEnded = targetsOf(previous).length > 0 && targetsOf(row).length === 0;
  if (!hasMoved) return undefined;
  return migrationEnded ? {} : { flip: flipOf(context, port, row) };
}

/** Up to 2025.2 the API tells Nova as soon as a migration starts, and the target's claim is no event. */
function isHeeded({ writers }: Releases, { target }: Claim): boolean {
  return target === undefined || writers.some(({ traits }) => traits.plugsMigrationTarget !== 'never');
}

function stillStands(context: Context, portId: string, { target }: Claim): boolean {
  const port = switchPortOf(context, portId);
  if (!port || !isLive(port)) return false;
  return target === undefined || targetsOf(portBindingOf(context, portId)).includes(target);
}

/** Only where os-vif makes the tap device ahead of the guest can flows be there before it resumes. */
function needsFlows({ sb }: Context, releases: Releases, { target }: Claim): boolean {
  const chassis = target === undefined ? undefined : sb.get('Chassis', target);
  const { traits, settings } = releases.target;
  const waits = traits.plugsMigrationTarget === 'after-flows' && settings.ovn.ovs_create_tap;
  return waits && chassis !== undefined && chassisFacts(chassis).datapathType === 'system';
}

/** A chassis that fell two generations behind would look dead to Python, which then binds no port on it. */
function isRoundUnderWay({ nb, sb }: Context): boolean {
  const generation = Number(nb.rows('NB_Global')[0]?.nb_cfg);
  return sb.rows('Chassis_Private').some((row) => Number(row.nb_cfg) === generation - 1);
}

/** The present generation may be older than the claim, so only a new one proves anything. */
async function startWaits(context: Context, releases: Releases, claims: readonly Claim[]): Promise<void> {
  const fresh = claims.filter((claim) => !claim.awaited && needsFlows(context, releases, claim));
  if (fresh.length === 0) return;
  const raised = await raiseGeneration(context.nb, 'neutron:nb_cfg_bump_at', Date.now());
  // Another server's raise may be older than the claims. They then wait for the next round.
  if (raised && !raised.won) return;
  const generation = raised?.generation ?? 0;
  for (const claim of fresh) claim.awaited = { generation, since: performance.now() };
}

function hasFlows(context: Context, releases: Releases, claim: Claim): boolean {
  const { sb } = context;
  const { target, awaited } = claim;
  if (!awaited || target === undefined) return !needsFlows(context, releases, claim);
  const name = sb.get('Chassis', target)?.name;
  return sb.rows('Chassis_Private').some((row) => row.name === name && row.nb_cfg >= awaited.generation);
}
