import { setFlagsFromString } from 'node:v8';
import { loadAgentConfig, metadataAgentOptions } from '@ovnkeeper/metadata-host';
import { addConfigFlags, runDaemon } from '@ovnkeeper/service';
import { Command } from 'commander';
import { serve } from './serve.js';

const NAME = 'ovnkeeper-metadata-agent';

// The agent holds little and is seldom busy, yet V8 would let its heap grow to suit the hypervisor's memory.
setFlagsFromString('--optimize-for-size');
setFlagsFromString('--semi-space-growth-factor=1');

const program = new Command(NAME)
  .version('0.1.0')
  .description(
    "Serves Nova's metadata to this hypervisor's instances, in place of Neutron's OVN metadata agent.",
  );
const configArgs = addConfigFlags(program, metadataAgentOptions, ['--listen']);

program.action(() =>
  runDaemon(process, {
    name: NAME,
    options: metadataAgentOptions,
    load: async (warn) => (await loadAgentConfig({ args: configArgs(), env: process.env, warn })).values(),
    run: serve,
  }),
);
await program.parseAsync();
