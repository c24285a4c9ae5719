import { keep } from '@ovnkeeper/revision-sync';
import type { Facts } from '../../extension/extension.js';
import { writerOf } from '../../releases/releases.js';
import { switchPortOf, type SwitchPortValues } from './tables.js';

const NORTHDS = keep<number>();

/**
 * The VLAN of a localnet port or a subport. ovn-northd copies `tag_request` over `tag`, so beside code that writes
 * only `tag` a request would undo each change of VLAN.
 */
export function vlanTag(
  name: string,
  vlan: number | undefined,
  facts: Pick<Facts, 'releases' | 'observed'>,
): Pick<SwitchPortValues, 'tag' | 'tag_request'> {
  const { traits } = writerOf(facts.releases, ({ traits }) => {
    const present = vlan === undefined ? undefined : switchPortOf(name, facts);
    if (!present) return false;
    return traits.tagRequest
      ? present.tag_request === vlan
      : present.tag_request === undefined && present.tag === vlan;
  });
  return traits.tagRequest ? { tag_request: vlan, tag: NORTHDS } : { tag: vlan };
}
