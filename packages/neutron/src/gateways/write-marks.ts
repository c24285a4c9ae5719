import type { nb, Northbound } from '@ovnkeeper/ovn';
import { transact, type Replica } from '@ovnkeeper/ovsdb';

/** Sets or removes keys of `NB_Global.external_ids`, provided that they are still what `decide` saw. */
export function writeMarks(
  replica: Replica<Northbound>,
  decide: (global: nb.NBGlobal) => Record<string, string | undefined>,
): Promise<void> {
  return transact(replica.client, (transaction) => {
    const [global] = replica.rows('NB_Global');
    const marks = global ? decide(global) : {};
    if (!global || Object.keys(marks).length === 0) return;
    transaction.comment('chassis marks');
    transaction.expect('NB_Global', global._uuid, { external_ids: global.external_ids });
    transaction.setKeys('NB_Global', global._uuid, 'external_ids', marks);
  });
}
