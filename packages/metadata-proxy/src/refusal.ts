import { STATUS_CODES } from 'node:http';

/** A request that the proxy answers itself. The message is shown to the guest; the cause is not. */
export class Refusal extends Error {
  readonly status: number;

  constructor(status: number, message: string, options?: ErrorOptions) {
    super(message, options);
    this.status = status;
  }

  get body(): string {
    return `${this.status} ${STATUS_CODES[this.status]}: ${this.message}\n`;
  }

  get headers(): Record<string, string | number> {
    return {
      'content-type': 'text/plain; charset=utf-8',
      'content-length': Buffer.byteLength(this.body),
      connection: 'close',
    };
  }

  /** The whole reply, for a connection on which no request could be parsed. */
  toWire(): string {
    const headers = Object.entries(this.headers).map(([name, value]) => `${name}: ${value}\r\n`);
    return `HTTP/1.1 ${this.status} ${STATUS_CODES[this.status]}\r\n${headers.join('')}\r\n${this.body}`;
  }
}
