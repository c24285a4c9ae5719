import { output, type Sandbox } from '@ovnkeeper/testing';

export interface Identity {
  keyFile: string;
  certFile: string;
  caFile: string;
}

const NEW_CERTIFICATE = 'req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256'.split(' ');

/** A private certificate authority. */
export class CertificateAuthority {
  readonly certFile: string;
  readonly #keyFile: string;
  readonly #sandbox: Sandbox;

  private constructor(sandbox: Sandbox) {
    const stem = sandbox.freshPath('ca');
    this.certFile = `${stem}.pem`;
    this.#keyFile = `${stem}.key`;
    this.#sandbox = sandbox;
  }

  /** With a `parent`, it is an intermediate authority. */
  static async create(sandbox: Sandbox, parent?: CertificateAuthority): Promise<CertificateAuthority> {
    const ca = new CertificateAuthority(sandbox);
    await output('openssl', [
      ...NEW_CERTIFICATE,
      '-subj',
      parent ? '/CN=test-intermediate-ca' : '/CN=test-ca',
      ...(parent ? [`-CA=${parent.certFile}`, `-CAkey=${parent.#keyFile}`] : []),
      '-keyout',
      ca.#keyFile,
      '-out',
      ca.certFile,
    ]);
    return ca;
  }

  /** `altNames` is in OpenSSL's form, such as `DNS:localhost,IP:127.0.0.1`. */
  async issue(commonName: string, altNames?: string): Promise<Identity> {
    const stem = this.#sandbox.freshPath('identity');
    const identity = { keyFile: `${stem}.key`, certFile: `${stem}.pem`, caFile: this.certFile };
    await output('openssl', [
      ...NEW_CERTIFICATE,
      `-subj=/CN=${commonName}`,
      `-keyout=${identity.keyFile}`,
      `-out=${identity.certFile}`,
      `-CA=${this.certFile}`,
      `-CAkey=${this.#keyFile}`,
      '-addext=basicConstraints=CA:FALSE',
      ...(altNames ? ['-addext', `subjectAltName=${altNames}`] : []),
    ]);
    return identity;
  }
}

/** Arguments with which an ovsdb-server also listens on `ssl:127.0.0.1:PORT`. */
export function ovsdbTlsArgs({ keyFile, certFile, caFile }: Identity, port: number): string[] {
  return [`--remote=pssl:${port}:127.0.0.1`, '-p', keyFile, '-c', certFile, '-C', caFile];
}
