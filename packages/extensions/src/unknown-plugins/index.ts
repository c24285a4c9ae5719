// Nothing says which rows another plugin should have. But if Neutron's own are lost, so are they.
import { foreignPlugins, type Check, type Extension, type Finding, type Settings } from '@ovnkeeper/neutron';
import type { Observed, UnitKey } from '@ovnkeeper/revision-sync';
import { concerns, isIgnored, isPastGrace, pluginOptions } from '../plugin.js';

/** It needs the `tapmirror` plugin to write anything. */
const WITHOUT_ROWS = ['taas'];

/** The plugins of other projects that none of `known` covers. */
export function pluginsBeyond(known: readonly Extension[], settings: Settings): string[] {
  return foreignPlugins(settings).filter(
    (plugin) =>
      !WITHOUT_ROWS.includes(plugin) &&
      !isIgnored(settings, plugin) &&
      !known.some((each) => each.name === plugin && each.enabled?.(settings)),
  );
}

function hasMainRow(unit: UnitKey, observed: Observed): boolean {
  const table = unit.startsWith('network:') ? 'Logical_Switch' : 'Logical_Router';
  return observed.ownedBy(unit).some((each) => each.table === table);
}

/** Speaks for each of those. */
export function unknownPlugins(known: readonly Extension[]): Extension {
  const namesIn = (settings: Settings): string[] => pluginsBeyond(known, settings);

  const run: Check['run'] = async ({ db, settings, observed, scope }) => {
    if (
      scope !== 'all' &&
      scope.every((unit) => !/^(network|router):/.test(unit) || hasMainRow(unit, observed))
    )
      return [];
    const old = db.selectFrom('standardattributes').select('id').where(isPastGrace(settings));
    const networks = await db
      .selectFrom('networks')
      .select('id')
      .where('standard_attr_id', 'in', old)
      .execute();
    const routers = await db
      .selectFrom('routers')
      .select('id')
      .where('standard_attr_id', 'in', old)
      .where('flavor_id', 'is', null)
      .execute();
    const lacks = (unit: UnitKey): boolean => concerns(scope, [unit]) && !hasMainRow(unit, observed);
    const isLost = [
      ...networks.map(({ id }) => lacks(`network:${id}`)),
      ...routers.map(({ id }) => lacks(`router:${id}`)),
    ];
    const lost = isLost.filter(Boolean).length;
    if (lost === 0) return [];
    return namesIn(settings).map((plugin): Finding => ({
      unit: `plugin:${plugin}`,
      severity: lost * 2 > isLost.length ? 'problem' : 'warning',
      message:
        `OVN lacks ${lost} of ${isLost.length} networks and routers, and any rows of this plugin's that were lost with them ` +
        "are neither checked nor restored: after the repair, run the plugin's own sync or update its resources. " +
        'If it has no rows, name it in [ovnkeeper] ignored_plugins',
    }));
  };
  return {
    name: 'unknown-plugins',
    enabled: (settings) => namesIn(settings).length > 0,
    options: pluginOptions,
    checks: [{ id: 'lost', run }],
  };
}
