import { commandOptions, loadExtendedSettings, type Extended } from '@ovnkeeper/extensions';
import type { neutronOptions } from '@ovnkeeper/neutron';
import { addConfigFlags, runDaemon } from '@ovnkeeper/service';
import { Command } from 'commander';
import { setFlagsFromString } from 'node:v8';
import { parseRoles } from './choose-roles.js';
import { serve, type Flags } from './serve.js';

const NAME = 'ovnkeeper-server';

// Left alone, V8 lets a large heap triple, and after each sweep shrinks it, dropping the code that it had just optimized.
setFlagsFromString('--heap-growing-percent=30');
setFlagsFromString('--gc-memory-reducer-start-delay-ms=600000');
// Most code runs a few times a minute, which does not repay inlining.
setFlagsFromString('--no-turbo-inlining');

const program = new Command(NAME)
  .description("Does Neutron's work outside the REST API: OVN's events, maintenance, periodic jobs and RPC.")
  .version('0.1.0')
  .option(
    '--role <roles>',
    'some of events,maintenance,periodic,rpc (default: all; rpc only if transport_url is set and rpc_workers is not 0)',
    parseRoles,
  )
  .option('--dry-run', 'log what would be done: write nothing, take no lock, join no ring, consume no queue');
const configArgs = addConfigFlags(program, commandOptions, ['--listen']);
let loaded: Extended | undefined;
program.action((flags: Flags) =>
  runDaemon(process, {
    name: NAME,
    // A module's options may be secret too.
    get options() {
      return (loaded?.options ?? commandOptions) as typeof neutronOptions;
    },
    async load(warn) {
      loaded = await loadExtendedSettings({ args: configArgs(), env: process.env, defaults: 'server', warn });
      return loaded.settings;
    },
    run: (_settings, logger, signal) => serve(loaded as Extended, flags, logger, signal),
  }),
);
await program.parseAsync();
