const SECRET_NAME = /psk|secret|passw|passphrase|token|credential|(private|auth|api|access|shared)[-_]?key/i;

/** Whether a column, key or option of this name is left out of a snapshot. */
export function namesSecret(name: string): boolean {
  return SECRET_NAME.test(name);
}

/** JSON text with the values of such keys emptied, at any depth. Other text stays as it is. */
export function withoutSecretValues(text: string): string {
  if (!text.startsWith('{') || !SECRET_NAME.test(text)) return text;
  try {
    let hasSecret = false;
    const kept: unknown = JSON.parse(text, (key, value: unknown) => {
      hasSecret ||= namesSecret(key);
      return namesSecret(key) ? '' : value;
    });
    return hasSecret ? JSON.stringify(kept) : text;
  } catch {
    return text;
  }
}
