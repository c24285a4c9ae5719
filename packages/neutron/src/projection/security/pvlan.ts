// A private VLAN drops all IP traffic, then allows some by the roles of the two ports.
import type { Desired, DesiredRow } from '@ovnkeeper/revision-sync';
import type { Selection } from '../../db/bulk.js';
import { nothing, type Source, type Units } from '../../extension/extension.js';
import { externalId, unitKey } from '../../resources/names.js';
import { latestChange, type Network } from '../../resources/records.js';
import { hasServicePlugin, type Settings } from '../../settings/index.js';
import { aclRow, portGroupRow } from './tables.js';
import { priority, type AclIdentity } from './acl.js';
import type { LogFacts } from './logging.js';
import { communityGroupName, pvlanGroupName } from './names.js';
import { loadPvlanMembers, type PvlanMember } from '../../resources/port-details.js';

export function isPrivateVlan(network: Pick<Network, 'pvlan'>, settings: Settings): boolean {
  return network.pvlan && hasServicePlugin(settings, 'pvlan');
}

/** The API's own test lets a name end in a newline, which would enter a match. */
export function isCommunityName(name: string | null | undefined): name is string {
  return /^[A-Za-z_.][\w.]*$/.test(name ?? '');
}

export async function loadPrivateVlans(ids: Selection, source: Source): Promise<Units> {
  const { sql, resources, settings } = source;
  await resources.loadNetworks(ids);
  const privateIds = new Set(
    [...(ids === 'all' ? resources.networks.keys() : ids)].filter((id) => {
      const network = resources.networks.get(id);
      return network && isPrivateVlan(network, settings);
    }),
  );
  const members = await loadPvlanMembers(sql, [...privateIds]);
  return {
    ids: () => privateIds,
    project: (id) =>
      privateIds.has(id) ? projectPrivateVlan(resources.network(id), members.get(id) ?? [], source) : nothing,
  };
}

export function projectPrivateVlan(
  network: Pick<Network, 'id' | 'name' | 'changedAt'>,
  members: readonly PvlanMember[],
  { observed }: Pick<LogFacts, 'observed'>,
): Desired {
  const inCommunities = members.filter((member) => member.type === 'community');
  const names = new Set(inCommunities.map((member) => member.community).filter(isCommunityName));
  const communities = [...names].sort().map((name) => communityGroupName(network.id, name));
  const isolated = pvlanGroupName(network.id, 'isolated');
  const promiscuous = pvlanGroupName(network.id, 'promiscuous');
  const groups = [isolated, promiscuous, ...communities];

  const marker = { [externalId.networkId]: network.id };
  const allow = (group: string, acl: AclIdentity): DesiredRow =>
    aclRow(group, acl, { action: 'allow-stateless', external_ids: marker });
  return {
    name: network.name,
    changedAt: latestChange([network, ...inCommunities]),
    rows: [
      ...groups.map((group) => portGroupRow(group, marker)),
      // Every port may send. What it may receive depends on its role.
      ...groups.map((group) =>
        allow(promiscuous, {
          direction: 'from-lport',
          priority: priority.pvlanAllow,
          match: `inport == @${group}`,
        }),
      ),
      allow(promiscuous, {
        direction: 'to-lport',
        priority: priority.pvlanAllow,
        match: `outport == @${promiscuous}`,
      }),
      allow(isolated, delivery(promiscuous, isolated, priority.pvlanAllow)),
      ...communities.flatMap((community) =>
        [community, promiscuous].map((sender) =>
          allow(community, delivery(sender, community, priority.community)),
        ),
      ),
    ],
    related: () =>
      groups.every((group) => observed.find('Port_Group', group))
        ? []
        : members.map((member) => unitKey('port', member.portId)),
  };
}

function delivery(sender: string, receiver: string, rank: number): AclIdentity {
  const fromSender = `inport == @${sender} || ip4.src == $${sender}_ip4 || ip6.src == $${sender}_ip6`;
  return { direction: 'to-lport', priority: rank, match: `outport == @${receiver} && (${fromSender})` };
}
