import { MetadataAgent, type MetadataAgentSettings } from '@ovnkeeper/metadata-host';
import { notifySystemd, startListener, type Logger } from '@ovnkeeper/service';

/** Runs the agent beside its health listener, and keeps systemd informed. */
export async function serve(
  settings: MetadataAgentSettings,
  logger: Logger,
  signal: AbortSignal,
): Promise<void> {
  const agent = new MetadataAgent({
    settings,
    logger,
    env: process.env,
    proxyModule: new URL('./proxy-main.js', import.meta.url),
    onReady: () => {
      logger.info({ socket: settings.DEFAULT.metadata_proxy_socket }, 'ready');
      void notifySystemd('ready', process.env, logger);
    },
  });
  const listener = await startListener({
    listen: settings.ovnkeeper.listen,
    logger,
    checks: () => agent.checks(),
    metrics: () => agent.currentMetrics(),
  });
  process.on('SIGUSR2', () => logger.info({ problems: agent.checks() }, 'the state of this agent'));
  let notified: Promise<void> | undefined;
  signal.addEventListener('abort', () => {
    notified = notifySystemd('stopping', process.env, logger);
  });
  try {
    await agent.run(signal);
  } finally {
    await Promise.all([notified, listener?.close()]);
  }
}
