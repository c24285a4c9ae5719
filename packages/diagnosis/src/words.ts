const KIND_NAMES: Readonly<Record<string, string>> = {
  floatingIp: 'floating IP',
  securityGroup: 'security group',
  addressGroup: 'address group',
  dns: 'DNS of network',
  global: 'global settings',
};

/** `port web1`, or `port 1d8538bb` if it has no name. */
export function label(kind: string, id: string, name?: string | null): string {
  return `${KIND_NAMES[kind] ?? kind} ${name || id.slice(0, 8)}`.trimEnd();
}

export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : plural}`;
}

/** `a, b, c and 7 more`. */
export function someOf(items: readonly string[], most = 3, separator = ', '): string {
  const rest = items.length - most;
  if (rest <= 1) return items.join(separator);
  return `${items.slice(0, most).join(separator)}${separator === ', ' ? ' ' : separator}and ${rest} more`;
}

export function minuteOf(time: Date): string {
  return `${time.toISOString().slice(0, 16).replace('T', ' ')} UTC`;
}
