// A controller without Neutron. It keeps the load balancers that a JSON file lists. Start several, and they share them.
//
//   echo '{ "web": { "192.0.2.1:80": "10.0.0.2:8080,10.0.0.3:8080" } }' > balancers.json
//   node load-balancers.js unix:/run/ovn/ovnnb_db.sock balancers.json
import { watchFile } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { northbound } from '@ovnkeeper/ovn';
import { changedColumns, ensure, transact } from '@ovnkeeper/ovsdb';
import { did, Runtime } from '@ovnkeeper/runtime';

const [remotes = '', file = ''] = process.argv.slice(2);
const MARK = { owner: 'balancers-example' };

// A file that cannot be read throws, so nothing is deleted, and the work is retried.
async function wanted(): Promise<Map<string, Record<string, string>>> {
  return new Map(
    Object.entries(JSON.parse(await readFile(file, 'utf8')) as Record<string, Record<string, string>>),
  );
}

const isOurs = (row: { external_ids: Record<string, string> }): boolean =>
  row.external_ids.owner === MARK.owner;

const runtime = new Runtime({ databases: { nb: { database: northbound, remotes } }, logger: console });
runtime.add({
  name: 'balancers',
  columns: { nb: { Load_Balancer: ['name', 'vips', 'external_ids'] } },
  // An event only says where to look.
  watch({ nb }, enqueue) {
    nb.onChange('Load_Balancer', (change) => {
      if (isOurs(change.row) && changedColumns(change).includes('vips')) enqueue(change.row.name);
    });
  },
  async keys({ nb }) {
    const present = nb.rows('Load_Balancer').filter(isOurs);
    return [...(await wanted()).keys(), ...present.map((row) => row.name)];
  },
  async reconcile(names, turn) {
    const { nb } = turn;
    const balancers = await wanted();
    for (const name of names) {
      const vips = balancers.get(name);
      let isChange = false;
      await transact(nb.client, (tx) => {
        if (vips) ensure(tx, nb, 'Load_Balancer', { name, external_ids: MARK }, { vips });
        else
          for (const row of nb.rows('Load_Balancer'))
            if (row.name === name && isOurs(row)) tx.delete('Load_Balancer', row._uuid);
        isChange = tx.size > 0;
      });
      if (isChange) did(turn, { name }, vips ? 'update a balancer' : 'delete a balancer');
    }
  },
});

const stop = new AbortController();
process.once('SIGTERM', () => stop.abort());
watchFile(file, { interval: 500, persistent: false }, () => runtime.sweep('balancers'));
await runtime.run(stop.signal);
