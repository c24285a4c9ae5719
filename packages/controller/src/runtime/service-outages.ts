import type { ServiceResponse } from '@ovnkeeper/keystone';
import type { Metric } from '@ovnkeeper/service';
import { ExpiringMap } from '@ovnkeeper/work-queue';

/** Longer than any pause between retries. */
const REMEMBER_MS = 120_000;
const SILENT_AFTER_MS = 30_000;
/** These are about the thing that was asked for, and not about the service. */
const ORDINARY_REFUSALS = [400, 404, 409, 422];

interface Call {
  service: string;
  /** The controller that made it. */
  job: string | undefined;
}

/** Knows which of OpenStack's other services fail, and whose work that holds up. */
export class ServiceOutages {
  readonly #failed = new ExpiringMap<Call>(REMEMBER_MS);
  readonly #startedAt = new Map<Call, number>();

  async follow(call: Call, answer: Promise<ServiceResponse>): Promise<ServiceResponse> {
    let status = Infinity;
    this.#startedAt.set(call, performance.now());
    try {
      ({ status } = await answer);
      return await answer;
    } finally {
      this.#startedAt.delete(call);
      if (status >= 400 && !ORDINARY_REFUSALS.includes(status))
        this.#failed.set(`${call.service} ${call.job}`, call);
    }
  }

  holdsUp(controller: string): boolean {
    return this.#troubled().some(({ job }) => job === controller);
  }

  metric(services: readonly string[]): Metric {
    const failing = new Set(this.#troubled().map(({ service }) => service));
    return {
      name: 'ovnkeeper_service_failing',
      help: 'One if a request to the service has failed in the last two minutes, or has waited for 30 s.',
      type: 'gauge',
      value: services.map((service) => ({ labels: { service }, value: Number(failing.has(service)) })),
    };
  }

  #troubled(): Call[] {
    const silent = [...this.#startedAt].filter(([, at]) => performance.now() - at > SILENT_AFTER_MS);
    const failed = [...this.#failed.keys()].flatMap((key) => this.#failed.get(key) ?? []);
    return [...failed, ...silent.map(([call]) => call)];
  }
}
