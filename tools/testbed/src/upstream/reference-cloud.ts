import { createPool } from 'mysql2/promise';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { MariaDb, Sandbox } from '@ovnkeeper/testing';
import { CloudPorts } from '../cloud/cloud-ports.js';
import type { Reference } from './reference.js';
import type { StubNovaEvent } from '../stubs/stub-nova.js';

export interface ReferenceCloud extends Reference {
  sql: Pick<MariaDb, 'query'>;
  ports: CloudPorts;
  /** Every event that the instance's own stub Nova has received. */
  novaEvents(): Promise<StubNovaEvent[]>;
}

/** Adds to an upstream instance what tests read its ports through. */
export function asCloud(sandbox: Sandbox, reference: Reference): ReferenceCloud {
  const pool = createPool({ uri: reference.sqlUrl.replace('+pymysql', ''), timezone: 'Z' });
  sandbox.defer(() => pool.end());
  const sql = {
    query: async <Row>(text: string, values: unknown[] = []) => (await pool.query(text, values))[0] as Row[],
  };
  return {
    ...reference,
    sql,
    ports: new CloudPorts({ ...reference, sql }),
    async novaEvents() {
      const log = await readFile(join(reference.logDirectory, 'requests.jsonl'), 'utf8').catch(() => '');
      const lines = log.split('\n').filter((line) => line.includes('os-server-external-events'));
      return lines.flatMap((line) => (JSON.parse(line) as { body: { events: StubNovaEvent[] } }).body.events);
    },
  };
}
