// Checks which workspace may depend on which, and that the root package carries what they all need.
// knip checks that a workspace imports only what it declares.
import { readdirSync, readFileSync } from 'node:fs';

const MAY_IMPORT = {
  hashring: [],
  keystone: [],
  'l3-scheduler': [],
  'metadata-proxy': [],
  'oslo-config': [],
  'oslo-messaging': [],
  ovsdb: [],
  'work-queue': [],
  'nova-notifier': ['keystone'],
  ovn: ['ovsdb'],
  'revision-sync': ['ovsdb'],
  service: ['oslo-config'],
  neutron: ['hashring', 'l3-scheduler', 'oslo-config', 'ovn', 'ovsdb', 'revision-sync'],
  'metadata-host': ['metadata-proxy', 'oslo-config', 'ovn', 'ovsdb', 'service', 'work-queue'],
  controller: readdirSync('packages').filter((name) => !name.startsWith('metadata-')),
};

const dependenciesOf = (folder) =>
  JSON.parse(readFileSync(`${folder}/package.json`, 'utf8')).dependencies ?? {};
const rootDependencies = dependenciesOf('.');
const unused = new Set(Object.keys(rootDependencies));
const faults = [];

for (const top of ['packages', 'apps']) {
  for (const name of readdirSync(top)) {
    const allowed = top === 'apps' ? readdirSync('packages') : (MAY_IMPORT[name] ?? []);
    for (const [dependency, range] of Object.entries(dependenciesOf(`${top}/${name}`))) {
      unused.delete(dependency);
      const sibling = /^@ovnkeeper\/(.*)/.exec(dependency)?.[1];
      if (sibling && !allowed.includes(sibling))
        faults.push(`${top}/${name} may not depend on ${dependency}`);
      if (!sibling && rootDependencies[dependency] !== range) {
        faults.push(`package.json needs "${dependency}": "${range}", as ${top}/${name} has`);
      }
    }
  }
}
for (const dependency of unused) faults.push(`no workspace uses the root's dependency ${dependency}`);

for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
