import { resolve } from 'node:path';
import {
  createMetadataProxy,
  indexInstances,
  type AnswerCounts,
  type InstancePort,
  type MetadataProxy,
} from '@ovnkeeper/metadata-proxy';
import type { Environment } from '@ovnkeeper/oslo-config';
import type { Logger } from '@ovnkeeper/service';
import type { HaproxyAccess } from './haproxy.js';
import type { Programs } from './programs.js';
import { resolveProxyAccount, socketMode } from './proxy-account.js';
import { novaOptions, type MetadataAgentSettings } from './settings.js';

/** What answers haproxy, in the agent's process or in another. */
export interface Proxy {
  readonly isServing: boolean;
  /** Throws if the host lacks something, and changes nothing on it. */
  prepare(programs: Programs): Promise<PreparedProxy>;
  setPorts(ports: readonly InstancePort[]): void;
  collectCounts?(): Promise<void>;
  close(): Promise<void>;
}

export interface PreparedProxy {
  haproxy: HaproxyAccess;
  listen: () => Promise<void>;
}

export interface ProxyOptions {
  settings: MetadataAgentSettings;
  logger: Logger;
  env: Environment;
  counts: AnswerCounts;
}

export class InProcessProxy implements Proxy {
  isServing = false;
  readonly #general: MetadataAgentSettings['DEFAULT'];
  readonly #server: MetadataProxy;
  #find = indexInstances([]);

  constructor({ settings, logger, env, counts }: ProxyOptions) {
    this.#general = settings.DEFAULT;
    this.#server = createMetadataProxy({
      nova: novaOptions(settings, env),
      findInstances: (caller) => this.#find(caller),
      onAnswer: (answer) => counts.add(answer),
      logger,
    });
  }

  async prepare(programs: Programs): Promise<PreparedProxy> {
    const general = this.#general;
    programs.check();
    const account = await resolveProxyAccount(general, programs);
    const listen = async (): Promise<void> => {
      await this.#server.listen(resolve(general.metadata_proxy_socket), {
        mode: socketMode(general.metadata_proxy_socket_mode, account),
        backlog: general.metadata_backlog,
      });
      this.isServing = true;
    };
    return { haproxy: { account }, listen };
  }

  setPorts(ports: readonly InstancePort[]): void {
    this.#find = indexInstances(ports);
  }

  close(): Promise<void> {
    this.isServing = false;
    return this.#server.close();
  }
}
