/** What a southbound Chassis row says about its host. */
export interface Chassis {
  readonly name: string;
  readonly hostname: string;
  /** `enable-chassis-as-gw`: it may host router gateways. */
  readonly isGateway: boolean;
  /** `enable-chassis-as-extport-host`: it answers DHCP and metadata for external ports. */
  readonly hostsExternalPorts: boolean;
  /** The physical networks that it reaches, sorted. */
  readonly physnets: readonly string[];
  /** The bridge of each physical network. */
  readonly bridgeMappings: ReadonlyMap<string, string>;
  /** Its availability zones, sorted. */
  readonly zones: readonly string[];
  /** Every entry of `ovn-cms-options`. A bare flag has the value `''`. */
  readonly cmsOptions: ReadonlyMap<string, string>;
  /** The serial number of the SmartNIC that it runs on. */
  readonly cardSerial: string | undefined;
  /** `system` or `netdev`; empty if it does not say. */
  readonly datapathType: string;
  /** Entries that could not be read. They are left out; the others still count. */
  readonly problems: readonly string[];
}

interface ChassisRow {
  readonly name: string;
  readonly hostname: string;
  readonly other_config: Readonly<Record<string, string>>;
}

/** Reads a Chassis row. It never throws, so a mistake on one host cannot stop work on the others. */
export function chassisFacts(row: ChassisRow): Chassis {
  const cmsOptions = parseCmsOptions(row.other_config['ovn-cms-options']);
  const { bridgeMappings, problems } = parseBridgeMappings(row.other_config['ovn-bridge-mappings']);
  return {
    name: row.name,
    hostname: row.hostname,
    // Neutron knows these flags only when bare, so `enable-chassis-as-gw=false` does not turn one on.
    isGateway: cmsOptions.get('enable-chassis-as-gw') === '',
    hostsExternalPorts: cmsOptions.get('enable-chassis-as-extport-host') === '',
    physnets: [...bridgeMappings.keys()].sort(),
    bridgeMappings,
    zones: [...new Set(split(cmsOptions.get('availability-zones'), ':'))].sort(),
    cmsOptions,
    cardSerial: cmsOptions.get('card-serial-number') || undefined,
    datapathType: row.other_config['datapath-type'] ?? '',
    problems,
  };
}

function split(text: string | undefined, separator: string): string[] {
  return (text ?? '')
    .split(separator)
    .map((item) => item.trim())
    .filter((item) => item !== '');
}

function parseCmsOptions(text: string | undefined): Map<string, string> {
  const options = new Map<string, string>();
  for (const entry of split(text, ',')) {
    const [name = '', ...value] = entry.split('=');
    const hasEmptyValue = entry === `${name}=`;
    if (!hasEmptyValue && !options.has(name)) options.set(name, value.join('='));
  }
  return options;
}

function parseBridgeMappings(text: string | undefined): Pick<Chassis, 'bridgeMappings' | 'problems'> {
  const bridgeMappings = new Map<string, string>();
  const problems: string[] = [];
  for (const entry of split(text, ',')) {
    const [physnet, bridge, ...surplus] = entry.split(':').map((part) => part.trim());
    if (!physnet || !bridge || surplus.length > 0) {
      problems.push(`bridge mapping ${JSON.stringify(entry)} is not of the form physnet:bridge`);
    } else if (bridgeMappings.has(physnet)) {
      problems.push(`physical network ${JSON.stringify(physnet)} is mapped twice`);
    } else {
      bridgeMappings.set(physnet, bridge);
    }
  }
  return { bridgeMappings, problems };
}

/**
 * Whether an operator's `wanted` is this host name, whole or up to a dot.
 *
 * @internal
 */
export function isHostNamed(hostname: string | undefined, wanted: string): boolean {
  return hostname !== undefined && `${hostname}.`.startsWith(`${wanted}.`);
}
