import t from 'tap';
import { unknowableIn } from './support/history.js';

t.notOk(
  unknowableIn(new Map()).some((pattern) => pattern.test('Logical_Switch_Port[a | b] port_security')),
  'a cloud with no router or metadata port is still compared',
);
