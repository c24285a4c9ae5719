// What the commands offer, one fact a line, found by running them: subcommands, flags, options, routes, metrics and
// the fields of their JSON.
import { resolve } from 'node:path';
import { bin, run, Sandbox, startCloud, startServer, waitFor, wire } from '@ovnkeeper/testbed';
import { visit } from '../imports.mjs';
import { sourcesIn, workspacesIn } from '../workspaces.mjs';

const published = () => workspacesIn('packages', 'apps');

/** What the help of a command lists, and that of each subcommand. */
async function commandFacts(command, ...words) {
  const { stdout } = await run(bin(command), [...words, '--help']);
  const path = [command, ...words].join(' ');
  const flags = [...stdout.matchAll(/^ {2}(?: {4})?(?:(-\w), )?(--[\w-]+)( [<[A-Z])?/gm)].flatMap(
    ([, short, long, value]) =>
      [short ?? [], long].flat().map((flag) => `flag ${path} ${flag}${value ? ' VALUE' : ''}`),
  );
  const listed = /^Commands:\n(.*?)(\n\n|$(?!\n))/ms.exec(stdout)?.[1] ?? '';
  const names = [...listed.matchAll(/^ {2}([\w-]+)/gm)]
    .map(([, name]) => name)
    .filter((name) => name !== 'help');
  const facts = stdout ? [`command ${path}`, ...flags] : [];
  for (const name of names) facts.push(...(await commandFacts(command, ...words, name)));
  return facts;
}

/** The help leaves out the flags that options have. */
async function optionFacts() {
  const library = (name) => import(resolve(`packages/${name}/dist/src/index.js`));
  const { listFlags } = await library('oslo-config');
  const sets = {
    server: (await library('neutron')).neutronOptions,
    agent: (await library('metadata-host')).metadataAgentOptions,
  };
  return Object.entries(sets).flatMap(([owner, options]) => [
    ...Object.entries(options).flatMap(([key, { deprecatedNames = [], choices = [] }]) => [
      ...[key, ...deprecatedNames].map((name) => `option ${owner} ${name}`),
      ...choices.map((choice) => `option ${owner} ${key} = ${choice}`),
    ]),
    ...listFlags(options).map(({ flag }) => `option ${owner} ${flag}`),
  ]);
}

/** Some metrics show only beside a broker, Placement or a hypervisor, so names are also read from the source. */
function declaredMetrics() {
  const facts = [];
  for (const { folder } of published()) {
    for (const file of sourcesIn(`${folder}/src`)) {
      visit(`${folder}/src/${file}`, {
        Literal: ({ value }) => /^ovnkeeper_\w+$/.test(value) && facts.push(`metric ${value}`),
      });
    }
  }
  return facts;
}

function metricFacts(exposition) {
  const types = [...exposition.matchAll(/^# TYPE (ovnkeeper_\w+) (\w+)/gm)];
  const samples = [...exposition.matchAll(/^(ovnkeeper_\w+)\{(.*)\}/gm)];
  return [
    ...types.flatMap(([, name, type]) => [`metric ${name}`, `metric ${name} is a ${type}`]),
    ...samples.flatMap(([, name, labels]) =>
      [...labels.matchAll(/(\w+)="(?:[^"\\]|\\.)*"/g)].map(
        ([, label]) => `metric ${name} has the label ${label}`,
      ),
    ),
  ];
}

/** Below these, the keys are OVN's columns. */
const HOLDS_DATA = /\.changes\[\]\.(row|from|to)$/;

/** The path of every field. */
function fieldsOf(value, path = '') {
  if (Array.isArray(value)) return value.flatMap((item) => fieldsOf(item, `${path}[]`));
  if (typeof value !== 'object' || value === null || HOLDS_DATA.test(path)) return [];
  return Object.entries(value).flatMap(([key, item]) => [
    `${path}.${key}`,
    ...fieldsOf(item, `${path}.${key}`),
  ]);
}

async function jsonFacts(sandbox, cloud, router) {
  const facts = [];
  async function record(label, ...args) {
    const [command, ...words] = label.split(' ');
    const { stdout, stderr } = await run(bin(command), [
      ...cloud.configArgs,
      '--format=json',
      ...words,
      ...args,
    ]);
    if (!stdout) throw new Error(`${label} printed no JSON: ${stderr}`);
    facts.push(...fieldsOf(JSON.parse(stdout)).map((field) => `json ${label} ${field}`));
  }
  const chassis = await cloud.sb.rows('Chassis');
  await record('ovnkeeper agents list');
  await record('ovnkeeper gateways list');
  await record('ovnkeeper gateways show', router);
  await record('ovnkeeper gateways drain', 'gateway1', '--dry-run');
  await record('ovnkeeper ring');
  await record('ovnkeeper config');
  await record('ovnkeeper config --sample');
  await record('ovnkeeper top');

  const { nb } = cloud;
  const [port] = (await nb.rows('Logical_Switch_Port')).filter((row) => row.port_security.length > 0);
  await nb.update('Logical_Switch_Port', port._uuid, { port_security: wire.set() });
  await nb.update(
    'Logical_Router',
    (await nb.rows('Logical_Router', { name: `neutron-${router}` }))[0]._uuid,
    { static_routes: wire.set() },
  );
  await nb.insert('Logical_Switch', {
    name: 'neutron-00000000-0000-4000-8000-000000000000',
    external_ids: wire.map({ 'neutron:network_name': 'deleted' }),
  });
  await cloud.sql.query('DELETE FROM segmenthostmappings ORDER BY segment_id, host LIMIT 1');
  const journal = sandbox.path('journal');
  await record('ovnkeeper-sync', '--ovn-neutron_sync_mode=repair', `--journal=${journal}`);
  await record('ovnkeeper-sync undo', journal);
  await record(
    'ovnkeeper agents delete',
    chassis.find(({ hostname }) => hostname === 'compute1').name,
    '--yes',
  );
  return facts;
}

async function serverFacts(sandbox, cloud, router, isComplete) {
  const server = await startServer(sandbox, cloud);
  const [{ name: agent }] = await cloud.sb.rows('Chassis', { hostname: 'compute1' });
  const facts = [];
  for (const route of [
    '/healthz',
    '/readyz',
    '/',
    '/v2.0/agents',
    '/v2.0/agents/AGENT',
    '/v2.0/routers/ROUTER',
    '/v2.0/routers/ROUTER/l3-agents',
  ]) {
    const response = await fetch(server.url + route.replace('AGENT', agent).replace('ROUTER', router));
    // On a busy machine a server that was ready may not be for a moment. Its answer has the same fields.
    if (response.ok || (route === '/readyz' && response.status === 503))
      facts.push(
        `route ${route}`,
        ...fieldsOf(await response.json()).map((field) => `route ${route} ${field}`),
      );
  }
  // A label shows once its metric has a sample, which may take the server a moment.
  let metrics = [];
  await waitFor(
    'every released metric',
    async () => {
      metrics = metricFacts(await (await fetch(`${server.url}/metrics`)).text());
      return isComplete(metrics);
    },
    20_000,
  ).catch(() => {});
  await server.process.stop();
  return [...facts, ...metrics];
}

/** Every fact that holds now, and those of `released` that no longer do. */
export async function surveyCommands(released) {
  const facts = [...declaredMetrics(), ...(await optionFacts())];
  for (const command of published().flatMap(({ manifest }) => Object.keys(manifest.bin ?? {})))
    facts.push(...(await commandFacts(command)));

  const sandbox = new Sandbox();
  try {
    const cloud = await startCloud(sandbox, 'full', { 'DEFAULT.agent_down_time': 3600 });
    const [{ id: router }] = await cloud.sql.query(
      'SELECT id FROM routers WHERE gw_port_id IS NOT NULL ORDER BY id',
    );
    // The server removes ring nodes that have been idle for days, as the recording's are.
    await cloud.sql.query('UPDATE ovn_hash_ring SET updated_at = UTC_TIMESTAMP() - INTERVAL 1 HOUR');
    const labels = released.filter((fact) => fact.includes(' has the label '));
    facts.push(
      ...(await serverFacts(sandbox, cloud, router, (found) => labels.every((each) => found.includes(each)))),
    );
    facts.push(...(await jsonFacts(sandbox, cloud, router)));
  } finally {
    await sandbox.stop();
  }
  return {
    facts: [...new Set(facts)].sort((left, right) => left.localeCompare(right, 'en')),
    gone: released.filter((fact) => !facts.includes(fact)),
  };
}
