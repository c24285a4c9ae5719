/** No request reached the service, or no answer came back. The message never holds a secret. */
export class KeystoneError extends Error {
  override readonly name = 'KeystoneError';
  /**
   * - `settings`: the options are incomplete or contradict each other.
   * - `unreachable`: no answer from Keystone or the service, or an error from Keystone itself.
   * - `refused`: Keystone does not accept the credentials.
   * - `no-endpoint`: the catalog does not list the service.
   */
  readonly reason: 'settings' | 'unreachable' | 'refused' | 'no-endpoint';

  constructor(reason: KeystoneError['reason'], message: string, options?: ErrorOptions) {
    super(message, options);
    this.reason = reason;
  }
}
