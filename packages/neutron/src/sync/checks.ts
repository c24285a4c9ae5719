import type { Finding } from '../extension/sql-change.js';
import type { Scope } from '@ovnkeeper/revision-sync';
import { examine } from './examine.js';
import { enabledExtensions } from './extensions.js';
import { blamed, ExtensionError } from './guarded-extension.js';
import type { Cloud } from './open-cloud.js';

/** The scope, with what the extensions cannot part from it. One that fails here fails in the plan too, which shows it. */
export async function widened(cloud: Cloud, scope: Scope): Promise<Scope> {
  if (scope === 'all') return scope;
  const units = new Set(scope);
  for (const extension of enabledExtensions(cloud)) {
    try {
      for (const unit of (await extension.widen?.(scope, cloud.db)) ?? []) units.add(unit);
    } catch (cause) {
      if (!(blamed(extension, cause) instanceof ExtensionError)) throw cause;
    }
  }
  return [...units];
}

/** The findings of the extensions' checks. A check that throws is a problem, never a pass. */
export async function runChecks(cloud: Cloud, scope: Scope): Promise<Finding[]> {
  const { db, settings, chassis } = cloud;
  const findings: Finding[] = [];
  for (const extension of enabledExtensions(cloud)) {
    for (const check of extension.checks ?? []) {
      const found = await examine(cloud, async (observed): Promise<Finding[]> => {
        try {
          return [...(await check.run({ db, settings, chassis, observed, scope }))];
        } catch (cause) {
          const error = blamed(extension, cause);
          if (!(error instanceof ExtensionError)) throw error;
          return [{ unit: `${extension.name}:${check.id}`, severity: 'problem', message: error.message }];
        }
      });
      for (const finding of found) findings.push(finding);
    }
  }
  return findings;
}
