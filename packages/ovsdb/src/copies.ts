/**
 * Makes `instanceof` hold for what another installed copy of the same class made, as when a program
 * imports `ovnkeeper/x` and its extension imports `@ovnkeeper/x`. `id` must never change.
 *
 * @internal
 */
export function shareAcrossCopies(type: abstract new (...args: never) => object, id: string): void {
  const brand = Symbol.for(`@ovnkeeper/${id}`);
  Object.defineProperty(type.prototype, brand, { value: true });
  Object.defineProperty(type, Symbol.hasInstance, {
    value(this: unknown, value: unknown): boolean {
      // A user's subclass inherits this method, but has no brand of its own.
      if (this !== type) return Function.prototype[Symbol.hasInstance].call(this, value);
      return typeof value === 'object' && value !== null && brand in value;
    },
  });
}
