import { Manager, roles, type Role, type RoleName } from '@ovnkeeper/controller';
import type { Extended } from '@ovnkeeper/extensions';
import { OVNKEEPER_RING_GROUP } from '@ovnkeeper/neutron';
import { notifySystemd, startListener, type Logger } from '@ovnkeeper/service';
import { defaultRoles } from './choose-roles.js';

export interface Flags {
  role?: RoleName[];
  dryRun?: boolean;
}

export async function serve(
  { settings, extensions, controllers: ofModules }: Extended,
  flags: Flags,
  logger: Logger,
  signal: AbortSignal,
): Promise<void> {
  const { dryRun = false } = flags;
  const wanted = flags.role ?? defaultRoles(settings);
  // A message that a shadow took from a queue would be lost to the real servers.
  const active = wanted.filter((role) => !(dryRun && role === 'rpc'));
  if (active.length < wanted.length) logger.info({}, 'a dry run leaves out the rpc role');
  logger.info({ roles: active, dryRun, ringMode: settings.ovnkeeper.ring_mode }, 'starting');

  const manager = new Manager({ settings, extensions, logger, dryRun, ringGroup: OVNKEEPER_RING_GROUP });
  for (const role of active) {
    const controllers = roles[role](settings);
    if (controllers.length === 0) logger.warn({ role }, 'the settings leave this role nothing to do');
    manager.add(...controllers);
  }
  // The servers of the ring must all run the same controllers, and those are the ones with this role.
  if (active.includes('events')) manager.add(...ofModules.flatMap((role) => (role as Role)(settings)));
  else if (ofModules.length > 0) logger.info({}, "the extensions' controllers run only with the events role");
  const listener = await startListener({
    listen: settings.ovnkeeper.listen,
    logger,
    checks: () => manager.checks(),
    metrics: () => manager.metrics(),
    routes: [(url) => manager.http(url)],
  });

  // Operators send it to Neutron for a report of its state.
  process.on('SIGUSR2', () => logger.info({ problems: manager.checks() }, 'the state of this server'));

  const announce = (): Promise<void> => {
    logger.info({}, 'ready');
    return notifySystemd('ready', process.env, logger);
  };
  // If the manager never connects, `run` reports why.
  void manager.context().then(announce, () => {});
  signal.addEventListener('abort', () => void notifySystemd('stopping', process.env, logger));
  try {
    await manager.run(signal);
  } finally {
    await listener?.close();
  }
  logger.info({}, 'stopped');
}
