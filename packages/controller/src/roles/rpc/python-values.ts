/** A time as Python's JSON has it: UTC, with microseconds and no zone. */
export function pythonTime(time: Date): string {
  return time.toISOString().replace('Z', '000');
}

/** Neutron's objects leave a field unset where its column is NULL. */
export function withoutNulls(fields: object): object {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null));
}
