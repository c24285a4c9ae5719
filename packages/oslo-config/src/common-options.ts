import { inGroup } from './options.js';

/** The options and flags of oslo.log. */
export const loggingOptions = inGroup('DEFAULT', {
  debug: { type: 'boolean', default: false, flags: ['debug', 'd'], help: 'Log debugging detail too.' },
  log_file: {
    type: 'string',
    deprecatedNames: ['logfile'],
    flags: ['log-file', 'logfile'],
    help: 'Append the log to this file, in place of standard error.',
  },
  log_dir: {
    type: 'string',
    deprecatedNames: ['logdir'],
    flags: ['log-dir', 'logdir'],
    help: 'The directory of a relative log_file. Without log_file, the log is <command>.log there.',
  },
  use_stderr: { type: 'boolean', default: false, help: 'Log to standard error as well as to the file.' },
  use_json: { type: 'boolean', default: false, flags: ['use-json'], help: 'Log one JSON object a line.' },
  use_journal: {
    type: 'boolean',
    default: false,
    flags: ['use-journal'],
    help: 'Log to standard error with the priority prefixes that the systemd journal reads.',
  },
  use_syslog: { type: 'boolean', default: false, flags: ['use-syslog'], help: 'The same as use_journal.' },
  syslog_log_facility: { type: 'string', ignored: true, flags: ['syslog-log-facility'] },
  log_config_append: {
    type: 'string',
    ignored: true,
    flags: ['log-config-append', 'log-config', 'log_config'],
  },
  log_date_format: { type: 'string', ignored: true, flags: ['log-date-format'] },
  watch_log_file: { type: 'boolean', ignored: true, flags: ['watch-log-file'] },
});

/** Where a daemon serves health checks and metrics. */
export const listenerOptions = inGroup('ovnkeeper', {
  listen: {
    type: 'string',
    flags: ['listen'],
    help:
      'Serve /healthz, /readyz, /metrics and the read-only routes on PORT (loopback) or HOST:PORT. ' +
      'There is no authentication. When unset, nothing listens.',
  },
});
