import { NetworkNamespace } from '@ovnkeeper/testbed';
import { randomUUID } from 'node:crypto';
import type { Guests } from '../change/guests.js';
import type { Agent } from '../rig/agent.js';
import type { Check } from './check.js';

/** Every guest is served, none was ever taken for another, and departed networks have left no namespace. */
export function metadata(guests: Guests, agent: Agent): Check {
  return {
    name: 'metadata',
    async find() {
      const findings = agent.networkIds
        .filter((id) => !guests.present.some(({ networkId }) => networkId === id))
        .map((id) => `network ${id} has a namespace and no guest`);
      for (const guest of guests.present) {
        if (!(await guests.isServed(guest))) findings.push(`the guest on ${guest.networkId} is not served`);
      }
      return [...findings, ...guests.wrongAnswers];
    },
    async sabotage() {
      const stray = randomUUID();
      await NetworkNamespace.create(`ovnmeta-${stray}`);
      let requests = 0;
      agent.nova.intercept = (_request, response) =>
        response.writeHead(requests++ === 0 ? 200 : 403).end('another');
      return [stray, 'was told another', 'is not served'];
    },
  };
}
