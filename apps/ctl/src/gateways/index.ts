import { GatewayAdmin, viewFromOvn, type GatewayPlan, type GatewayView } from '@ovnkeeper/neutron';
import type { Command } from 'commander';
import { wholeNumber } from '../flags.js';
import { seconds } from '../flags.js';
import type { Run, Session } from '../session.js';
import { hasUnknownSchema } from '../unknown-schema.js';
import { carryOut, type ChangeFlags } from './change.js';
import { loadText, routerText } from './text.js';

type EditFlags = ChangeFlags & { port?: string };

const MISSING =
  'Missing: routers and gateways that OVN lacks, and the physnets that its switches do not name. ' +
  'Where one is missing, every gateway chassis in the hinted zones counts as eligible.';

/** `incomplete` is for the JSON. */
async function viewToShow(session: Session): Promise<{ view: GatewayView; incomplete?: string }> {
  if (!(await hasUnknownSchema(session, MISSING)))
    return { view: await (await GatewayAdmin.open(await session.databases())).view() };
  const clients = { settings: session.settings, nb: await session.nb(), sb: await session.sb() };
  return { view: await viewFromOvn(clients), incomplete: MISSING };
}

export function addGatewayCommands(program: Command, run: Run): void {
  const gateways = program.command('gateways').description("show and change where routers' gateways run");
  const change = (flags: ChangeFlags, plan: (view: GatewayView) => GatewayPlan): Promise<void> =>
    run(async (session) => {
      const admin = await GatewayAdmin.open(await session.databases());
      const view = await admin.view();
      await carryOut(session, admin, view, flags, plan(view));
    });

  gateways
    .command('list')
    .description('the load on each chassis, unhosted routers, and what each failure would do')
    .action(() =>
      run(async (session) => {
        const { view, incomplete } = await viewToShow(session);
        const load = view.load();
        session.print({ ...load, incomplete }, () => loadText(load, view));
      }),
    );

  gateways
    .command('show <router>')
    .description("a router's chassis, by the router's id or name")
    .action((wanted: string) =>
      run(async (session) => {
        const { view, incomplete } = await viewToShow(session);
        const router = view.router(wanted);
        session.print({ ...router, incomplete }, () => routerText(router, view));
      }),
    );

  changing(gateways, 'rebalance', 'even out the routers with the fewest changes of primary')
    .option('--max-moves <count>', 'the most routers whose primary may change', wholeNumber(0))
    .action((flags: ChangeFlags & { maxMoves?: number }) =>
      change(flags, (view) => view.planRebalance(flags)),
    );

  changing(gateways, 'drain <chassis>', 'empty a chassis and keep it empty, by its name or host name').action(
    (chassis: string, flags: ChangeFlags) => change(flags, (view) => view.planDrain(chassis)),
  );

  changing(
    gateways,
    'undrain <chassis>',
    'let a chassis be used again; rebalance then gives it primaries',
  ).action((chassis: string, flags: ChangeFlags) => change(flags, (view) => view.planUndrain(chassis)));

  editing(gateways, 'add <router> <chassis>', "add a chassis to a router's group")
    .option('--priority <number>', 'default: below the last standby', wholeNumber(0))
    .action((router: string, chassis: string, flags: EditFlags & { priority?: number }) =>
      change(flags, (view) =>
        view.planEdit(router, { kind: 'add', chassis, priority: flags.priority }, flags),
      ),
    );

  editing(gateways, 'remove <router> <chassis>', "remove a chassis from a router's group").action(
    (router: string, chassis: string, flags: EditFlags) =>
      change(flags, (view) => view.planEdit(router, { kind: 'remove', chassis }, flags)),
  );

  editing(
    gateways,
    'priority <router> <chassis>',
    "set a chassis's priority for a router; the highest is the primary",
  )
    .argument('<priority>', 'from 0 to 32767', wholeNumber(0))
    .action((router: string, chassis: string, priority: number, flags: EditFlags) =>
      change(flags, (view) => view.planEdit(router, { kind: 'priority', chassis, priority }, flags)),
    );
}

function changing(parent: Command, usage: string, description: string): Command {
  return parent
    .command(usage)
    .description(description)
    .option('-y, --yes', 'do not ask for confirmation')
    .option('--dry-run', 'only show the moves')
    .option('--batch-size <count>', 'changes of primary at a time', wholeNumber(1), 10)
    .option('--pause <seconds>', 'between batches, and for BFD to reach a new member', seconds, 3)
    .option('--timeout <seconds>', 'for a batch to be confirmed in SB; 0 does not wait', seconds, 30);
}

function editing(parent: Command, usage: string, description: string): Command {
  return changing(parent, usage, description).option(
    '--port <id>',
    'of several gateways with a list each, only this one',
  );
}
