import { createHash } from 'node:crypto';

/**
 * Answers MariaDB's `ed25519` login: RFC 8032's signature, with the password as the private key.
 * Node's own Ed25519 takes only keys of 32 bytes.
 */
export async function signEd25519(password: string, challenge: Buffer): Promise<Buffer> {
  const { BASE, Fn } = (await import('@noble/curves/ed25519.js')).ed25519.Point;
  const sha512 = (...parts: Uint8Array[]): Buffer =>
    createHash('sha512').update(Buffer.concat(parts)).digest();
  const littleEndian = (bytes: Buffer): bigint =>
    BigInt(`0x${Buffer.from(bytes.toReversed()).toString('hex')}`);

  const key = sha512(Buffer.from(password));
  const secret = Fn.create((littleEndian(key.subarray(0, 32)) & (2n ** 254n - 8n)) | (2n ** 254n));
  const nonce = Fn.create(littleEndian(sha512(key.subarray(32), challenge)));
  const commitment = BASE.multiply(nonce).toBytes();
  const digest = littleEndian(sha512(commitment, BASE.multiply(secret).toBytes(), challenge));
  return Buffer.concat([commitment, Fn.toBytes(Fn.create(nonce + digest * secret))]);
}
