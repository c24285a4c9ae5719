import type { Sandbox } from '@ovnkeeper/testing';
import type { Overrides } from '../cloud/cloud.js';
import { StubService, type StubOptions, type StubReply, type StubRequest } from './stub-service.js';

export interface StubNovaEvent {
  name: string;
  server_uuid: string;
  tag?: string;
  status?: string;
}

export interface StubAggregate {
  id: number;
  uuid: string;
  name: string;
  hosts: string[];
}

/** Nova's external events and host aggregates. */
export class StubNova extends StubService {
  /** The events that were accepted, in order. */
  readonly events: StubNovaEvent[] = [];
  /** Each event's code: 404 is an unknown instance, 422 one without a host. */
  codeFor: (event: StubNovaEvent) => number = () => 200;
  aggregates: StubAggregate[] = [];
  /** The hosts that run nova-compute. Undefined means any host. */
  computeHosts: string[] | undefined;

  static start(sandbox: Sandbox, options?: StubOptions): Promise<StubNova> {
    return new StubNova(sandbox, options).resume();
  }

  /** Options that reach this stub without Keystone. */
  get overrides(): Overrides {
    return { 'nova.auth_type': 'none', 'nova.endpoint': this.url };
  }

  protected answer({ method, path, body }: StubRequest): StubReply {
    if (method === 'POST' && path.endsWith('/os-server-external-events')) {
      return this.#takeEvents((body as { events: StubNovaEvent[] }).events);
    }
    if (path.endsWith('/os-aggregates')) return { status: 200, body: { aggregates: this.aggregates } };
    if (path.endsWith('/os-services') && this.computeHosts) {
      return { status: 200, body: { services: this.computeHosts.map((host) => ({ host })) } };
    }
    const aggregate = this.aggregates.find(({ id }) => path.endsWith(`/os-aggregates/${id}/action`));
    return aggregate ? this.#editAggregate(aggregate, body) : { status: 404 };
  }

  #takeEvents(events: StubNovaEvent[]): StubReply {
    const answers = events.map((event) => {
      const code = this.codeFor(event);
      if (code === 200) this.events.push(event);
      return { ...event, code, status: code === 200 ? (event.status ?? 'completed') : 'failed' };
    });
    return { status: answers.every(({ code }) => code === 200) ? 200 : 207, body: { events: answers } };
  }

  #editAggregate(aggregate: StubAggregate, body: unknown): StubReply {
    const { add_host: add, remove_host: remove } = body as Partial<Record<string, { host: string }>>;
    if (add) {
      if (this.computeHosts?.includes(add.host) === false) return { status: 404 };
      if (aggregate.hosts.includes(add.host)) return { status: 409 };
      aggregate.hosts.push(add.host);
    } else {
      if (!remove || !aggregate.hosts.includes(remove.host)) return { status: 404 };
      aggregate.hosts = aggregate.hosts.filter((host) => host !== remove.host);
    }
    return { status: 200, body: { aggregate } };
  }
}
