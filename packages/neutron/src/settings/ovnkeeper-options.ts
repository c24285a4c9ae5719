import { inGroup } from '@ovnkeeper/oslo-config';

/** What upstream has no option for. */
export const ovnkeeperOptions = inGroup('ovnkeeper', {
  neutron_release: {
    type: 'string',
    help: 'The release that every Neutron process runs, such as 2025.1 or 26.0.3. When unset, it is inferred.',
  },
  ring_mode: {
    type: 'string',
    default: 'backstop',
    choices: ['backstop', 'shared'],
    help: "backstop: let live Python workers handle each event first. shared: also take a share of Python's ring.",
  },
  ring_heartbeat_interval: {
    type: 'integer',
    default: 5,
    min: 1,
    max: 60,
    help: 'Seconds between the heartbeats of a server.',
  },
  ring_node_timeout: {
    type: 'integer',
    default: 15,
    min: 2,
    help: "Seconds without a heartbeat after which the other servers take over a server's share.",
  },
  ring_leave_delay: {
    type: 'integer',
    default: 60,
    min: 0,
    help: "Seconds for which a stopping server in shared mode still serves its share of Python's cached ring.",
  },
  python_head_start: {
    type: 'integer',
    default: 10,
    min: 0,
    help: 'Seconds that live Python workers have to handle an event before the server looks at it.',
  },
  repeat_plug_events: {
    type: 'boolean',
    default: false,
    help: "After Python's head start, tell Nova again of each port that came up. Python loses the event if Nova is away.",
  },
  sweep_interval: {
    type: 'integer',
    default: 60,
    min: 1,
    max: 86_400,
    help: 'Seconds between the sweeps that heal missed events.',
  },
  migration_timeout: {
    type: 'integer',
    default: 120,
    min: 1,
    help: 'Seconds that the target of a live migration has to install its flows.',
  },
  revision_poll_interval: {
    type: 'integer',
    default: 5,
    min: 1,
    max: 86_400,
    help: 'Seconds between looks for resources whose revision has not reached OVN.',
  },
  fallback_dns_servers: {
    type: 'list',
    default: [],
    help: "The resolvers for a new DHCP row when neither its subnet nor [ovn] dns_servers names any: those of the API hosts. Empty means those of like subnets, else this host's.",
  },
  audit_interval: {
    type: 'integer',
    default: 3600,
    min: 1,
    max: 604_800,
    help: "Seconds between checks of Neutron's own tables, and the longest that a round of the rolling audit may take.",
  },
  heal: {
    type: 'string',
    default: 'log',
    choices: ['log', 'add', 'repair'],
    help: 'What a server does about drift. log: report it. add: repair it, but delete nothing. repair: repair it.',
  },
  adopt_groups: {
    type: 'boolean',
    default: false,
    help: 'Let a server that starts rewrite HA chassis groups that work, even without heal_journal.',
  },
  heal_journal: {
    type: 'string',
    help: 'A file in which to record what healing, the start-up sync and the maintenance tasks write, for "ovnkeeper-sync undo".',
  },
  heal_journal_megabytes: {
    type: 'integer',
    default: 16,
    min: 1,
    max: 1024,
    help: 'The size from which that file is renamed to FILE.1, and a new one begun.',
  },
  heal_journal_backups: {
    type: 'integer',
    default: 5,
    min: 1,
    max: 1000,
    help: 'How many such earlier files are kept.',
  },
  check_interval: {
    type: 'integer',
    default: 60,
    min: 0,
    max: 86_400,
    help: 'Seconds between the checks whose findings a server exports as metrics. 0 turns them off.',
  },
  ping_agents: {
    type: 'boolean',
    default: false,
    help: 'Ping the chassis twice in agent_down_time. Without pings, one that has crashed still counts as alive.',
  },
  accepted_findings: {
    type: 'list',
    default: [],
    help: 'Findings that "ovnkeeper check" and the metrics leave out: CODE, KIND:ID or CODE:KIND:ID.',
  },
  certificate_warning_days: {
    type: 'integer',
    default: 30,
    min: 0,
    help: 'Days before its end at which a certificate becomes a finding.',
  },
  grace_period: {
    type: 'integer',
    default: 60,
    min: 0,
    help: 'Seconds that Python has to write a changed resource to OVN before the server inserts its rows.',
  },
});
