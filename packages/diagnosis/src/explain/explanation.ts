import type { Thing } from '@ovnkeeper/neutron';
import type { Finding, Skipped } from '../finding.js';

/** One resource. Its texts hold users' names as they are. */
export interface Section {
  /** `KIND:ID`. */
  resource: string;
  title: string;
  /** What was seen, and is no fault. */
  facts: string[];
  findings: Finding[];
}

export interface Explanation {
  /** One thing, or the ports of an instance. */
  subjects: Thing[];
  /** The subjects, then what they depend on. */
  sections: Section[];
  /** Those of all sections. */
  findings: Finding[];
  skipped: Skipped[];
  /** Only for a host or a chassis. The reasons against are the findings `reboot-unsafe`, `standby-unheard` and `northd-behind`. */
  safeToReboot?: boolean;
}
