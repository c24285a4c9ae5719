import { randomUUID } from 'node:crypto';
import type { ServiceClient } from '@ovnkeeper/keystone';
import type { NovaEvent } from './events.js';

/** A client of the compute service, such as `createClient` of @ovnkeeper/keystone makes. */
export type ComputeClient = Pick<ServiceClient, 'request'>;

/** Nova's word on one event. `code` is an HTTP status. With `retry`, the event itself may be the cause. */
export interface Answer {
  verdict: 'accepted' | 'refused' | 'retry';
  code: number;
}

/** Sends one batch, and returns an answer for each event, in order. Throws if Nova is away. */
export async function deliver(
  client: ComputeClient,
  events: readonly NovaEvent[],
  signal: AbortSignal,
): Promise<Answer[]> {
  const { status, body } = await client.request({
    method: 'POST',
    path: '/os-server-external-events',
    headers: { 'X-OpenStack-Nova-API-Version': '2.1', 'X-OpenStack-Request-ID': `req-${randomUUID()}` },
    body: { events: events.map(toWire) },
    signal,
  });

  if (status === 200 || status === 207) return answersIn(body, events, status);

  const malformed = status === 400 || status === 413;
  if (malformed && events.length > 1) {
    // Nova rejects a whole batch for one bad event, so find it by halving.
    const half = Math.ceil(events.length / 2);
    const first = await deliver(client, events.slice(0, half), signal);
    return [...first, ...(await deliver(client, events.slice(half), signal))];
  }
  // A proxy with no Nova behind it may answer 404 too, but not in Nova's words.
  const noSuchInstances = status === 404 && isRecord(body) && 'itemNotFound' in body;
  if (malformed || noSuchInstances) return events.map(() => ({ verdict: 'refused', code: status }));
  if (status === 500) return events.map(() => ({ verdict: 'retry', code: status }));
  throw new Error(`Nova answered HTTP ${status}`);
}

function toWire({ name, serverId, portId, status }: NovaEvent): Record<string, string> {
  return { server_uuid: serverId, name, ...(status && { status }), tag: portId };
}

function answersIn(body: unknown, events: readonly NovaEvent[], status: number): Answer[] {
  if (!isRecord(body) || !Array.isArray(body.events)) {
    throw new Error(`the compute endpoint answered HTTP ${status} without a list of events`);
  }
  const codes = new Map(body.events.filter(isRecord).map((entry) => [identify(entry), entry.code]));
  return events.map((event) => {
    // 200 means that every event was taken; only 207 needs reading.
    const code = status === 200 ? 200 : codes.get(identify(toWire(event)));
    if (typeof code !== 'number') return { verdict: 'retry', code: status };
    if (code === 200) return { verdict: 'accepted', code };
    return { verdict: code >= 500 ? 'retry' : 'refused', code };
  });
}

function identify({ server_uuid, name, tag }: Record<string, unknown>): string {
  return JSON.stringify([server_uuid, name, tag]);
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null;
}
