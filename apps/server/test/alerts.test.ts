import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { repositoryRoot, run, Sandbox } from '@ovnkeeper/testbed';
import t from 'tap';

const sandbox = Sandbox.for(t);
const rules = join(repositoryRoot, 'deploy/prometheus-alerts.yml');
const MINUTES = 130;
const steady = (value: number) => `${value}+0x${MINUTES}`;
const rising = `0+60x${MINUTES}`;
const finding = (code: string, severity: string) =>
  `ovnkeeper_findings{code="${code}",severity="${severity}"}`;

/** For each alert: a series, its values in a healthy cloud, and values that must raise that alert and no other. */
const cases: Record<string, [series: string, healthy: string, faulty: string]> = {
  ServerDown: ['up{job="ovnkeeper"}', steady(1), steady(0)],
  NoServerHandlesEvents: ['ovnkeeper_ring_nodes{group="ovnkeeper"}', steady(2), steady(0)],
  DatabaseUnreachable: ['ovnkeeper_database_ready{database="sql"}', steady(1), steady(0)],
  WritesStopped: ['ovnkeeper_writes_stopped', steady(0), steady(1)],
  ControllerNotReady: ['ovnkeeper_controller_ready{controller="rpc"}', steady(1), steady(0)],
  ServiceFailing: ['ovnkeeper_service_failing{service="nova"}', steady(0), steady(1)],
  BrakeHolds: ['ovnkeeper_brake_holding', steady(0), steady(1)],
  NorthboundLost: ['ovnkeeper_northbound_lost', steady(0), steady(1)],
  FieldContested: ['ovnkeeper_contested_resources', steady(0), steady(1)],
  OvnAheadOfSql: ['ovnkeeper_resources_ahead', steady(0), steady(3)],
  ReconcilesTimeOut: ['ovnkeeper_reconcile_timeouts_total', steady(4), rising],
  QueueStalled: ['ovnkeeper_queue_oldest_seconds', steady(10), rising],
  KeysFailing: ['ovnkeeper_queue_failing', steady(0), steady(1)],
  NovaBacklog: ['ovnkeeper_nova_backlog_oldest_seconds', steady(5), rising],
  NovaEventsLost: ['ovnkeeper_nova_events_total{outcome="expired"}', steady(4), rising],
  EventsAreBeingMissed: ['ovnkeeper_healed_ports_total', steady(50), rising],
  NoMaintenanceLeader: ['ovnkeeper_lock_held{lock="ovn_db_inconsistencies_periodics"}', steady(1), steady(0)],
  Drift: ['ovnkeeper_drift_resources', steady(0), steady(2)],
  GatewayInactive: [finding('gateway-inactive', 'critical'), steady(0), steady(1)],
  ChassisDead: [finding('chassis-dead', 'critical'), steady(0), steady(1)],
  CriticalFinding: [finding('northd-behind', 'critical'), steady(0), steady(1)],
  WarningFinding: [finding('certificate-expiring', 'warning'), steady(0), steady(1)],
  NobodyPings: ['ovnkeeper_check_skipped{check="liveness"}', steady(0), steady(1)],
  CheckStalled: ['ovnkeeper_last_check_timestamp_seconds', rising, steady(60)],
};

function scenario(faulty?: string) {
  return {
    name: faulty ?? 'healthy',
    interval: '1m',
    input_series: Object.entries(cases).map(([alert, [series, healthy, bad]]) => ({
      series,
      values: alert === faulty ? bad : healthy,
    })),
    promql_expr_test: [
      {
        expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
        eval_time: `${MINUTES}m`,
        exp_samples: faulty ? [{ labels: `{alertname="Ovnkeeper${faulty}"}`, value: 1 }] : [],
      },
    ],
  };
}

await t.test('each alert has a case', async (t) => {
  const alerts = [...readFileSync(rules, 'utf8').matchAll(/alert: Ovnkeeper(\w+)/g)].map(
    ([, name = '']) => name,
  );
  t.same(alerts.sort(), Object.keys(cases).sort());
});

await t.test('promtool sees no alert in a healthy cloud, and just its own for each fault', async (t) => {
  const file = sandbox.path('tests.yml');
  const tests = [scenario(), ...Object.keys(cases).map(scenario)];
  writeFileSync(file, JSON.stringify({ rule_files: [rules], evaluation_interval: '5m', tests }));
  for (const args of [
    ['check', 'rules', rules],
    ['test', 'rules', file],
  ]) {
    const { status, stdout, stderr } = await run('promtool', args);
    t.equal(status, 0, `promtool ${args[0]}`, { stdout, stderr });
  }
});

await t.test("the dashboard's queries are valid", async (t) => {
  const { panels } = JSON.parse(readFileSync(join(repositoryRoot, 'deploy/grafana-dashboard.json'), 'utf8'));
  const queries: { expr: string }[] = panels.flatMap((panel: { targets: object[] }) => panel.targets);
  const file = sandbox.path('dashboard.yml');
  writeFileSync(
    file,
    JSON.stringify({
      groups: [{ name: 'dashboard', rules: queries.map(({ expr }, at) => ({ record: `query${at}`, expr })) }],
    }),
  );
  t.match(await run('promtool', ['check', 'rules', file]), {
    status: 0,
    stdout: `${queries.length} rules found`,
  });
});
