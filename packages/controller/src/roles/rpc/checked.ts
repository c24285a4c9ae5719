import { RemoteError, type CallInfo, type Method } from '@ovnkeeper/oslo-messaging';
import * as v from 'valibot';

/** An RPC method whose arguments must fit a schema. The caller of a bad call gets a ValueError. */
export function checked<Schema extends v.GenericSchema>(
  schema: Schema,
  method: (args: v.InferOutput<Schema>, call: CallInfo) => unknown,
): Method {
  return (args, call) => {
    const parsed = v.safeParse(schema, args, { abortEarly: true });
    if (parsed.success) return method(parsed.output, call);
    const [issue] = parsed.issues;
    throw new RemoteError(`bad argument ${v.getDotPath(issue)}: ${issue.message}`, { type: 'ValueError' });
  };
}

/** A value, or a list of values of which any may match, as Neutron's filters are. */
export function anyOf<Schema extends v.GenericSchema>(
  value: Schema,
): v.GenericSchema<unknown, v.InferOutput<Schema>[] | undefined> {
  const one = v.pipe(
    value,
    v.transform((only) => [only]),
  );
  return v.optional(v.union([v.array(value), one]));
}
