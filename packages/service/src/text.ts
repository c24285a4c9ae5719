// Control characters move the cursor or end a line; direction marks make text read as something else.
const unsafe = /[\p{Cc}\p{Zl}\p{Zp}\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/gu;
const shortEscapes: Readonly<Record<string, string>> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

/** Someone else's text, made one line that cannot drive a terminal. */
export function terminalSafe(text: string): string {
  return text.replace(
    unsafe,
    (character) => shortEscapes[character] ?? `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/**
 * `JSON.stringify` leaves C1 controls and direction marks raw. As escapes they parse to the same text.
 *
 * @internal
 */
export function terminalSafeJson(value: unknown, indent?: number): string {
  return JSON.stringify(value, null, indent).replace(/[^\n]+/g, terminalSafe);
}

/** Hides the given secrets, and the password of any URL. */
export function redact(text: string, secrets: readonly string[] = []): string {
  let hidden = text;
  // The longest goes first, in case one secret is part of another.
  for (const secret of secrets.toSorted((a, b) => b.length - a.length)) {
    // A very short secret is hidden only as a whole word: masking every "a" would show what it is.
    if (/^\w{1,7}$/.test(secret)) hidden = hidden.replace(new RegExp(`\\b${secret}\\b`, 'g'), '****');
    else if (secret !== '') hidden = hidden.replaceAll(secret, '****');
  }
  return hidden.replace(/(:\/\/[^\s:/@]*:)[^\s@]*@/g, '$1****@');
}

/** An error and its causes as one line, with no stack trace and no secret. */
export function describeError(error: unknown, secrets: readonly string[] = []): string {
  return terminalSafe(redact(messageWithCauses(error), secrets));
}

export function messageWithCauses(error: unknown): string {
  let text = messageOf(error);
  const seen = new Set([error]);
  for (let cause = causeOf(error); cause !== undefined && !seen.has(cause); cause = causeOf(cause)) {
    seen.add(cause);
    const message = messageOf(cause);
    if (!text.includes(message)) text += `: ${message}`;
  }
  return text;
}

function causeOf(error: unknown): unknown {
  return error instanceof Error ? error.cause : undefined;
}

function messageOf(error: unknown): string {
  // Node reports a host with several addresses as an AggregateError that has no message.
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}
