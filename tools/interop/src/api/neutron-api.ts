// oxlint-disable-next-line typescript/no-explicit-any -- any attribute of any resource may be read
export type Resource = { id: string } & Record<string, any>;

export interface Call {
  method: string;
  path: string;
  body: unknown;
  startedAt: number;
  /** Absent while the call is in flight. */
  status?: number;
  /** As the API's log has it. */
  requestId?: string | undefined;
  /** The server's reply, for a status of 400 or more. */
  error?: string;
}

export class CallFailed extends Error {
  readonly call: Call;

  constructor(call: Call) {
    super(`${call.method} ${call.path} ${JSON.stringify(call.body)}: ${call.status} ${call.error}`);
    this.call = call;
  }
}

/** `qos/policies` holds a `policy`, `security-groups` a `security_group`. */
function singular(collection: string): string {
  const name = collection.slice(collection.lastIndexOf('/') + 1).replaceAll('-', '_');
  return name.replace(/ies$/, 'y').replace(/s$/, '');
}

/** A client of Neutron's REST API that remembers every call. */
export class NeutronApi {
  readonly calls: Call[] = [];
  /** The servers, which take turns as behind a load balancer. */
  urls: readonly string[];
  readonly #headers: Record<string, string>;

  constructor(url: string, token?: string) {
    this.#headers = { 'content-type': 'application/json', ...(token && { 'x-auth-token': token }) };
    this.urls = [url];
  }

  async request<Reply>(method: string, path: string, body?: object): Promise<Reply> {
    const call: Call = { method, path, body, startedAt: Date.now() };
    this.calls.push(call);
    const response = await fetch(`${this.urls[this.calls.length % this.urls.length]}/v2.0/${path}`, {
      method,
      headers: this.#headers,
      body: body ? JSON.stringify(body) : null,
    });
    const text = await response.text();
    call.status = response.status;
    call.requestId = response.headers.get('x-openstack-request-id') ?? undefined;
    if (response.ok) return JSON.parse(text || 'null') as Reply;
    call.error = text;
    throw new CallFailed(call);
  }

  async list(collection: string, query: string): Promise<Resource[]> {
    const reply = await this.request<Record<string, Resource[]>>('GET', `${collection}?${query}`);
    return Object.values(reply)[0] ?? [];
  }

  create(collection: string, fields: object): Promise<Resource> {
    return this.#send('POST', collection, singular(collection), fields);
  }

  update(collection: string, id: string, fields: object): Promise<Resource> {
    return this.#send('PUT', `${collection}/${id}`, singular(collection), fields);
  }

  async delete(collection: string, id: string): Promise<void> {
    await this.request('DELETE', `${collection}/${id}`);
  }

  /** What an older release does not know is left out of a second try. */
  async #send(method: string, path: string, envelope: string, fields: object): Promise<Resource> {
    try {
      const reply = await this.request<Record<string, Resource>>(method, path, { [envelope]: fields });
      return reply[envelope] as Resource;
    } catch (error) {
      const unknown = /Unrecognized attribute\(s\) '([^']+)'/.exec(String(error))?.[1]?.split(', ') ?? [];
      const known = Object.entries(fields).filter(([name]) => !unknown.includes(name));
      if (known.length === 0 || known.length === Object.keys(fields).length) throw error;
      return this.#send(method, path, envelope, Object.fromEntries(known));
    }
  }
}
