import { waitFor } from '@ovnkeeper/testbed';
import { northboundRows, silentAbout, type Incident, type Scene } from './incident.js';

// A server that read on would take every port that it touches out of its security groups.
const MIGRATE = `
  UPDATE alembic_version SET version_num = REVERSE(version_num);
  CREATE TABLE moved_bindings SELECT * FROM securitygroupportbindings;
  DELETE FROM securitygroupportbindings`;
const GO_BACK = `
  INSERT INTO securitygroupportbindings SELECT * FROM moved_bindings;
  DROP TABLE moved_bindings;
  UPDATE alembic_version SET version_num = REVERSE(version_num)`;
const STATUSES = 'SELECT id, status FROM ports ORDER BY id';

/** A migration that no release has runs under the servers. They must say so, and write nothing. */
export function changedSchema(scene: Scene): Incident {
  const { cloud, fleet } = scene;
  const state = async (): Promise<Map<string, string>> =>
    (await northboundRows(cloud))
      .set("SQL's port statuses", JSON.stringify(await cloud.sql.query(STATUSES)))
      .set("Nova's events", String(cloud.nova.events.length));
  return {
    name: 'change the schema',
    async run() {
      const before = await state();
      await cloud.sql.query(MIGRATE);
      try {
        await waitFor('every server to name the schema in /readyz', async () => {
          await scene.flipPorts();
          return (await silentAbout(/schema/, fleet)).length === 0;
        });
        const after = await state();
        const names = new Set([...before.keys(), ...after.keys()]);
        return [...names]
          .filter((name) => before.get(name) !== after.get(name))
          .map((name) => `${name} changed`);
      } finally {
        await cloud.sql.query(GO_BACK);
      }
    },
  };
}
