import { defaultSettings, neutronOptions } from '@ovnkeeper/neutron';
import { listFlags } from '@ovnkeeper/oslo-config';
import { Sandbox, startReference, withoutReference } from '@ovnkeeper/testbed';
import t from 'tap';

const listDefaults = `
import importlib.metadata, json
defaults = {}
for entry in importlib.metadata.entry_points(group="oslo.config.opts"):
    if entry.name.startswith(("neutron", "oslo.db", "oslo.log", "oslo.messaging", "nova.", "ironic.")):
        for group, options in entry.load()():
            name = str(getattr(group, "name", group) or "DEFAULT")
            for option in options:
                defaults[(name if name == "DEFAULT" else name.lower()) + "." + option.dest] = option.default
print(json.dumps(defaults, default=str))
`;

/** The sync command defines these itself, and argparse the rest. */
const notOptions = [
  '--help',
  '--version',
  '--config-file',
  '--config-dir',
  '--shell_completion',
  '--sync_plugin',
  '--migration_plugin',
];
/** The machine's name; one that Neutron overrides at start; one that is unset here, to tell that no bus is configured. */
const differing = ['DEFAULT.host', 'DEFAULT.control_exchange', 'DEFAULT.transport_url'];

await t.test("options, against upstream's definitions", { skip: withoutReference }, async (t) => {
  const upstream = await startReference(Sandbox.for(t), { switches: ['--no-api'] });

  const help = await upstream.run('exec', 'neutron-ovn-db-sync-util', '--help');
  const flags = [...help.slice(0, help.indexOf('\n\n')).matchAll(/\[(--?[\w-]+)/g)].map(
    ([, flag = '']) => flag,
  );
  const known = new Set([...listFlags(neutronOptions).map(({ flag }) => flag), ...notOptions, '-h']);
  t.ok(flags.length > 100);
  t.strictSame(
    flags.filter((flag) => !known.has(flag)),
    [],
    'every flag of its sync utility is accepted',
  );

  const theirs: Record<string, unknown> = JSON.parse(
    await upstream.run('exec', 'python3', '-c', listDefaults),
  );
  const ours = Object.entries(defaultSettings()).flatMap(([group, values]) =>
    Object.entries(values as object).map(([name, value]) => [`${group}.${name}`, value ?? null] as const),
  );
  const shared = ours.filter(([key]) => key in theirs && !differing.includes(key));
  t.ok(shared.length > 80);
  t.strictSame(Object.fromEntries(shared), Object.fromEntries(shared.map(([key]) => [key, theirs[key]])));
});
