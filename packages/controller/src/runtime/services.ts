import { clientFromConfig, type ServiceClient } from '@ovnkeeper/keystone';
import type { Databases } from '@ovnkeeper/runtime';
import type { Context } from '../context.js';
import type { ServiceOutages } from './service-outages.js';

export const SERVICE_TYPES = { nova: 'compute', placement: 'placement', ironic: 'baremetal' } as const;

type Basics = Pick<Context, 'settings' | 'logger' | 'dryRun'>;

/** Each client is made when first asked for, so that a mistake in an unused section stops nothing. */
export function openServices(
  basics: Basics,
  databases: Databases,
  outages: ServiceOutages,
): Context['services'] {
  const clients = new Map<string, ServiceClient | undefined>();
  const clientOf = (name: keyof typeof SERVICE_TYPES): ServiceClient | undefined => {
    if (!clients.has(name)) {
      const client = clientFromConfig(basics.settings[name], SERVICE_TYPES[name]);
      if (client) databases.closeAtEnd(() => client.close());
      clients.set(name, client && guardWrites(name, client, basics, databases, outages));
    }
    return clients.get(name);
  };
  return {
    get nova() {
      return clientOf('nova');
    },
    get placement() {
      return clientOf('placement');
    },
    get ironic() {
      return clientOf('ironic');
    },
  };
}

function guardWrites(
  service: string,
  client: ServiceClient,
  { logger, dryRun }: Basics,
  databases: Databases,
  outages: ServiceOutages,
): ServiceClient {
  const send: ServiceClient['request'] = (request) =>
    outages.follow({ service, job: databases.job }, client.request(request));
  return {
    close: () => client.close(),
    async request(request) {
      const { method, path, body } = request;
      if (method === 'GET') return send(request);
      databases.refuseWriteIfStopped();
      if (!dryRun) return send(request);
      logger.info({ service, method, path, body }, 'would send a request');
      // OpenStack's services answer most writes with what was written.
      return { status: 200, headers: {}, body };
    },
  };
}
