import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { repositoryRoot } from '@ovnkeeper/testbed';
import { parseAllDocuments } from 'yaml';

interface Probe {
  httpGet: { path: string; port: string | number };
}

export interface Container {
  args: string[];
  env?: { name: string; value: string }[];
  ports?: { name: string; containerPort: number }[];
  livenessProbe?: Probe;
  readinessProbe?: Probe;
  securityContext: { runAsUser?: number; runAsGroup?: number };
}

interface Spec {
  template: { spec: { containers: [Container] } };
  jobTemplate?: { spec: Spec };
}

export const manifests = parseAllDocuments(
  readFileSync(join(repositoryRoot, 'deploy/kubernetes.yaml'), 'utf8'),
).map((document) => document.toJS() as { apiVersion: string; kind: string; spec: Spec });

export function containerOf(kind: string): Container {
  const spec = manifests.find((each) => each.kind === kind)?.spec;
  if (!spec) throw new Error(`the example has no ${kind}`);
  return (spec.jobTemplate?.spec ?? spec).template.spec.containers[0];
}
