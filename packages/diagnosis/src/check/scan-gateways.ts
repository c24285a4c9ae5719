import type { Finding } from '../finding.js';
import { gatewayFault, seeGateways } from '../rules/gateways.js';
import type { Inspector } from '../state/inspector.js';
import { counted } from '../words.js';
import type { Readings } from './readings.js';

export async function scanGateways(
  inspector: Inspector,
  readings: Readings,
  pause: () => Promise<void>,
): Promise<Finding[]> {
  let seen = await seeGateways(inspector);
  // A gateway that is just being made or moved has no claim for a moment.
  if (seen.gateways.some(({ active, usable }) => active.length === 0 && usable.length > 0)) {
    await pause();
    seen = await seeGateways(inspector);
  }
  const { view, hosts, gateways } = seen;
  const findings = gateways.flatMap((gateway) => gatewayFault(gateway, hosts) ?? []);

  for (const { name, hostname, isGateway } of hosts.chassis) {
    if (!isGateway && !view.isDrained(name)) continue;
    const served = gateways.filter(({ usable }) => usable.includes(name));
    const active = served.filter((gateway) => gateway.active.includes(name)).length;
    if (isGateway && !hosts.isChassisDead(name))
      readings.gateways.push({ host: hostname, active, standby: served.length - active });
    if (!view.isDrained(name)) continue;

    const { changes, stuck } = view.planDrain(name);
    const groups = changes.filter(({ from }) => from.has(name)).length + stuck.length;
    if (groups + active === 0) continue;
    findings.push({
      code: 'drained-in-use',
      severity: 'warning',
      resource: `host:${hostname}`,
      message: `${hostname} is drained, but serves ${counted(active, 'router')} and is in ${counted(groups, 'group')}`,
      advice: `If its maintenance is over, undrain it. Otherwise empty it again: ovnkeeper gateways drain ${name}`,
    });
  }
  return findings;
}
