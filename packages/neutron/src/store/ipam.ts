// Neutron's internal IPAM driver keeps pools and allocations in tables of its own, beside the ports' addresses.
import { groupBy, rowsWhere } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';
import { formatAddress, parsePrefix, rangeOf } from '../resources/addresses.js';
import type { Subnet } from '../resources/records.js';

export interface AddressBook {
  ipamSubnetId: string;
  pools: readonly { first_ip: string; last_ip: string }[];
  taken: ReadonlySet<string>;
}

/** By subnet id. A subnet that another IPAM driver manages has none. */
export async function loadAddressBooks(
  sql: Database,
  subnetIds: readonly string[],
): Promise<Map<string, AddressBook>> {
  const subnets = await rowsWhere(sql.selectFrom('ipamsubnets').selectAll(), 'neutron_subnet_id', subnetIds);
  const ids = subnets.map(({ id }) => id);
  const pools = await rowsWhere(sql.selectFrom('ipamallocationpools').selectAll(), 'ipam_subnet_id', ids);
  const allocated = await rowsWhere(sql.selectFrom('ipamallocations').selectAll(), 'ipam_subnet_id', ids);
  // An address that a port holds is taken, even if IPAM has lost its record.
  const held = await rowsWhere(
    sql.selectFrom('ipallocations').select(['subnet_id', 'ip_address']),
    'subnet_id',
    subnetIds,
  );

  const poolsOf = groupBy(pools, (row) => row.ipam_subnet_id);
  const allocatedIn = groupBy(allocated, (row) => row.ipam_subnet_id);
  const heldIn = groupBy(held, (row) => row.subnet_id);
  const books = new Map<string, AddressBook>();
  for (const { id, neutron_subnet_id: subnetId } of subnets) {
    if (!subnetId) continue;
    const taken = [...(allocatedIn.get(id) ?? []), ...(heldIn.get(subnetId) ?? [])].map(
      (row) => row.ip_address,
    );
    books.set(subnetId, { ipamSubnetId: id, pools: poolsOf.get(id) ?? [], taken: new Set(taken) });
  }
  return books;
}

/** The lowest, as Neutron chooses for its own ports. It draws those of instances at random, so they seldom race. */
export function firstFreeAddress(subnet: Pick<Subnet, 'gatewayIp'>, book: AddressBook): string | undefined {
  const pools = book.pools
    .map((pool) => ({ first: parsePrefix(pool.first_ip), last: parsePrefix(pool.last_ip) }))
    .sort((left, right) => Number(left.first.value - right.first.value));
  for (const { first, last } of pools) {
    for (let value = first.value; value <= last.value; value++) {
      const address = formatAddress(first.version, value);
      if (!book.taken.has(address) && address !== subnet.gatewayIp) return address;
    }
  }
  return undefined;
}

/** Every port on such a subnet has the address that its MAC gives. */
export function isAutoAddressed({ ipv6AddressMode, ipv6RaMode }: Subnet): boolean {
  return [ipv6AddressMode, ipv6RaMode].some((mode) => mode === 'slaac' || mode === 'dhcpv6-stateless');
}

/** Modified EUI-64 (RFC 4291). */
export function autoAddress(cidr: string, mac: string): string {
  const digits = mac.replaceAll(':', '');
  const interfaceId = BigInt(`0x${digits.slice(0, 6)}fffe${digits.slice(6)}`) ^ (1n << 57n);
  return formatAddress(6, rangeOf(parsePrefix(cidr))[0] | interfaceId);
}

/** Gives the port an address in the subnet, or returns false if there is none to give. */
export async function allocate(
  tx: Database,
  port: { id: string; mac: string },
  subnet: Subnet,
): Promise<boolean> {
  // Neutron takes this lock too, so that the subnet cannot be deleted meanwhile.
  await tx.selectFrom('subnets').select('id').where('id', '=', subnet.id).forUpdate().execute();
  const book = (await loadAddressBooks(tx, [subnet.id])).get(subnet.id);
  const address =
    book && (isAutoAddressed(subnet) ? autoAddress(subnet.cidr, port.mac) : firstFreeAddress(subnet, book));
  if (!book || !address) return false;
  await tx
    .insertInto('ipamallocations')
    .values({ ip_address: address, status: 'ALLOCATED', ipam_subnet_id: book.ipamSubnetId })
    .execute();
  await tx
    .insertInto('ipallocations')
    .values({ port_id: port.id, ip_address: address, subnet_id: subnet.id, network_id: subnet.networkId })
    .execute();
  return true;
}

export async function release(
  tx: Database,
  { address, subnetId }: { address: string; subnetId: string },
): Promise<void> {
  const ipamSubnets = tx.selectFrom('ipamsubnets').select('id').where('neutron_subnet_id', '=', subnetId);
  await tx
    .deleteFrom('ipamallocations')
    .where('ip_address', '=', address)
    .where('ipam_subnet_id', 'in', ipamSubnets)
    .execute();
  await tx
    .deleteFrom('ipallocations')
    .where('ip_address', '=', address)
    .where('subnet_id', '=', subnetId)
    .execute();
}
