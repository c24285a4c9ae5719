import type { CatalogEntry } from './catalog.js';
import { tokenRequest, type Credentials } from './credentials.js';
import { KeystoneError } from './errors.js';
import type { Http, ServiceResponse } from './http.js';

export interface Token {
  readonly id: string;
  readonly projectId: string | undefined;
  readonly catalog: readonly CatalogEntry[];
  readonly renewAt: number;
  readonly expiresAt: number;
}

interface TokenBody {
  readonly token?: {
    readonly expires_at?: string;
    readonly issued_at?: string;
    readonly project?: { readonly id: string };
    readonly catalog?: readonly CatalogEntry[];
  };
}

const renewalMarginMs = 120_000;
const catalogRenewalGapMs = 60_000;

/** Holds one token, and asks for one at a time however many requests wait. */
export class Tokens {
  readonly #credentials: Credentials;
  readonly #http: Http;
  readonly #now: () => number;
  #token: Token | undefined;
  #renewal: Promise<Token> | undefined;
  #wantsCatalog = false;
  #catalogDoubtedAt = -Infinity;

  constructor(credentials: Credentials, http: Http, now: () => number) {
    this.#credentials = credentials;
    this.#http = http;
    this.#now = now;
  }

  async get(): Promise<Token> {
    if (this.#token && !this.#wantsCatalog && this.#now() < this.#token.renewAt) return this.#token;
    this.#renewal ??= this.#renew().finally(() => {
      this.#renewal = undefined;
      this.#wantsCatalog = false;
    });
    return this.#renewal;
  }

  /** Does nothing if the token has been replaced meanwhile, so a burst of refusals costs one renewal. */
  forget(token: Token): void {
    if (this.#token === token) this.#token = undefined;
  }

  /** Has the next request log in again, but seldom: an outage of a service must not become load on Keystone. */
  doubtCatalog(): void {
    if (this.#now() - this.#catalogDoubtedAt < catalogRenewalGapMs) return;
    this.#catalogDoubtedAt = this.#now();
    this.#wantsCatalog = true;
  }

  async #renew(): Promise<Token> {
    const root = this.#credentials.authUrl.replace(/\/+$/, '').replace(/\/v(3(\.\d+)?|2\.0)$/, '');
    try {
      const body = tokenRequest(this.#credentials);
      const response = await this.#http.send(root, { method: 'POST', path: '/v3/auth/tokens', body });
      this.#token = readToken(response, new URL(root).origin, this.#now());
      return this.#token;
    } catch (error) {
      // A short outage of Keystone is ridden out on what is left of the old token.
      if (this.#token && this.#now() < this.#token.expiresAt) return this.#token;
      throw error;
    }
  }
}

function readToken({ status, headers, body }: ServiceResponse, origin: string, now: number): Token {
  const { token } = (body ?? {}) as TokenBody;
  // Keystone's own message is left out: for a bad request it quotes the request, password and all.
  if (status === 400 || status === 401 || status === 403) {
    throw new KeystoneError('refused', `Keystone at ${origin} refused the credentials (HTTP ${status})`);
  }
  const id = headers['x-subject-token'];
  if (status >= 300 || typeof id !== 'string' || !token) {
    throw new KeystoneError('unreachable', `Keystone at ${origin} gave no token (HTTP ${status})`);
  }
  // Both times are Keystone's, so the lifetime is right even when our clock is not.
  const issuedAt = token.issued_at ? Date.parse(token.issued_at) : now;
  const lifetimeMs = Date.parse(token.expires_at ?? '') - issuedAt || 0;
  return {
    id,
    projectId: token.project?.id,
    catalog: token.catalog ?? [],
    renewAt: now + lifetimeMs - Math.min(renewalMarginMs, lifetimeMs / 2),
    expiresAt: now + lifetimeMs,
  };
}
