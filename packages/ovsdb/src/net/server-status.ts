import type { Logger } from '../api/client.js';
import { RefusedError, type ConnectionFailure } from '../errors.js';
import { parseSchema, tableOf } from '../schema.js';
import { isObject } from '../wire/json.js';
import { RowDecoder } from '../wire/row-decoder.js';
import type { Connection } from './connection.js';

/** A row of the `_Server` database, in which a server describes the databases that it has. */
type Status = {
  readonly _uuid: string;
  readonly name: string;
  readonly model: string;
  readonly connected: boolean;
  readonly leader: boolean;
  readonly cid: string | undefined;
  readonly index: number | bigint | undefined;
};

const COLUMNS = {
  name: { type: 'string' },
  model: { type: 'string' },
  connected: { type: 'boolean' },
  leader: { type: 'boolean' },
  cid: { type: { key: 'uuid', min: 0 } },
  index: { type: { key: 'integer', min: 0 } },
};

/** Of one server's databases, and of the clusters that were seen. */
const MOST_REMEMBERED = 1000;

export interface Demands {
  database: string;
  leaderOnly: boolean;
}

/** Decides whether a server may be used, and remembers how far each cluster is known to have come. */
export class ServerJudge {
  readonly #demands: Demands;
  readonly #logger: Logger | undefined;
  readonly #highestIndex = new Map<string, number | bigint>();
  readonly #decoder = new RowDecoder(
    tableOf(parseSchema({ name: '_Server', tables: { Database: { columns: COLUMNS } } }), 'Database'),
    Object.keys(COLUMNS),
  );

  constructor(demands: Demands, logger: Logger | undefined) {
    this.#demands = demands;
    this.#logger = logger;
  }

  /** Closes the connection as soon as its server is unfit, now or later. Says whether it is the only server. */
  async watch(connection: Connection, clusterId: string | undefined): Promise<{ standalone: boolean }> {
    const statuses = new Map<string, Status>();
    const ours = (): Status | undefined =>
      [...statuses.values()].find(({ name }) => name === this.#demands.database);
    const row = (_table: string, uuid: string, update: unknown): void => {
      if (isObject(update) && update.new)
        statuses.set(uuid, this.#decoder.create(uuid, update.new) as Status);
      else statuses.delete(uuid);
      if (statuses.size > MOST_REMEMBERED) throw new Error(`it lists more than ${MOST_REMEMBERED} databases`);
    };
    const judge = (): void => {
      const status = ours();
      const objection = status
        ? this.#objectionTo(status, clusterId)
        : this.#missingFrom([...statuses.values()]);
      if (objection) connection.close(...objection);
    };

    try {
      const request = { Database: { columns: Object.keys(COLUMNS) } };
      await connection.subscribe('monitor', (id) => ['_Server', id, request], { row, updated: judge }, judge);
    } catch (error) {
      // A server too old to have _Server is too old to be in a cluster.
      if (!(error instanceof RefusedError)) throw error;
    }
    return { standalone: (ours()?.model ?? 'standalone') === 'standalone' };
  }

  #missingFrom(statuses: Status[]): [ConnectionFailure, string] {
    const served = statuses.map(({ name }) => name).filter((name) => name !== '_Server');
    // ovsdb-server accepts connections a moment before it lists its databases.
    if (served.length === 0) return ['unavailable', 'the server has no database yet'];
    return ['wrong-database', `the server has ${served.sort().join(', ')}, not ${this.#demands.database}`];
  }

  #objectionTo(
    { model, connected, leader, cid, index }: Status,
    clusterId: string | undefined,
  ): [ConnectionFailure, string] | undefined {
    const { leaderOnly } = this.#demands;
    if (model === 'standalone') return undefined;
    if (model === 'relay') {
      if (leaderOnly) return ['not-leader', 'the server is a relay, and the leader is needed'];
      return connected ? undefined : ['unavailable', 'the relay is cut off from its source'];
    }
    if (!connected || cid === undefined || index === undefined) {
      return ['unavailable', 'the server is not in touch with a majority of its cluster'];
    }
    if (clusterId !== undefined && cid !== clusterId) {
      return ['wrong-database', `the server is in cluster ${cid}, not ${clusterId}`];
    }
    if (leaderOnly && !leader) return ['not-leader', 'the server is not the leader of its cluster'];

    const highest = this.#highestIndex.get(cid);
    if (highest !== undefined && index < highest) {
      return ['unavailable', `the server is at log index ${index}, behind ${highest} that was already seen`];
    }
    if (highest === undefined && this.#highestIndex.size > 0) {
      this.#logger?.warn(
        { database: this.#demands.database, clusterId: cid },
        'The OVSDB cluster was rebuilt',
      );
    }
    this.#highestIndex.set(cid, index);
    if (this.#highestIndex.size > MOST_REMEMBERED)
      this.#highestIndex.delete(this.#highestIndex.keys().next().value!);
    return undefined;
  }
}
