// The measured process: a replica of the whole database, an index by name, and a listener for ports coming up.
import { readFileSync } from 'node:fs';
import { connect } from '@ovnkeeper/ovsdb';

const [remotes = '', updates, watchStalls] = process.argv.slice(2);

/** Returns the way to read and reset the most CPU time that the main thread took between two timer ticks. */
function startStallMeter(): () => number {
  const threadMs = (): number =>
    Number(readFileSync('/proc/thread-self/schedstat', 'utf8').split(' ')[0]) / 1e6;
  let last = threadMs();
  let longest = 0;
  const tick = (): void => {
    const now = threadMs();
    longest = Math.max(longest, now - last);
    last = now;
  };
  setInterval(tick, 1);
  return () => {
    tick();
    const result = longest;
    longest = 0;
    return Math.round(result);
  };
}

const client = await connect({ name: 'OVN_Northbound' }, { remotes });
const longestStall = watchStalls ? startStallMeter() : () => 0;
const replica = await client.monitor(
  Object.fromEntries([...client.schema.tables.keys()].map((table) => [table, true])),
);
replica.index('Logical_Switch_Port', (row) => [row.name as string]);

let cameUp = 0;
replica.onChange('Logical_Switch_Port', ({ row, previous }) => {
  if (row.up === true && previous?.up === false && ++cameUp === Number(updates))
    console.log(`done ${longestStall()}`);
});
console.log(`ready ${replica.count('Logical_Switch_Port')} ${longestStall()}`);
