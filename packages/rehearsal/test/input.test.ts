import { writeFile } from 'node:fs/promises';
import { defaultSettings, loadSettings, neutronOptions } from '@ovnkeeper/neutron';
import { Sandbox } from '@ovnkeeper/testing';
import fc from 'fast-check';
import t from 'tap';
import { confine, leadsOutside } from '../src/outside-options.js';
import { withoutSecretValues } from '../src/snapshot/secrets.js';
import { toConfigFile } from '../src/snapshot/settings.js';
import { openDump, portable } from '../src/sql/dump.js';
import { statementsIn } from '../src/sql/statements.js';

const sandbox = Sandbox.for(t);
const NEUTRON = 'CREATE TABLE `ml2_port_bindings` (id int);\n';

async function texts(statements: AsyncIterable<{ text: string }>) {
  const all: string[] = [];
  for await (const { text } of statements) all.push(text);
  return all;
}

async function fileWith(text: string | Buffer) {
  const file = sandbox.freshPath('input');
  await writeFile(file, text);
  return file;
}

const taken = async (dump: string | Buffer) =>
  texts((await openDump(await fileWith(dump), undefined)).statements());

await t.test('statements end at no quote or comment, wherever the chunks end', async (t) => {
  const piece = fc.constantFrom(
    ';',
    '\n',
    '\r\n',
    "\\'",
    '\\\\',
    "''",
    '"',
    '`',
    '-- ',
    '/*',
    '*/',
    '#',
    'é',
    '\\! x',
    'DELIMITER $',
  );
  const statement = fc
    .array(piece)
    .map((pieces) => `INSERT INTO \`a;b\` /* it's; */ VALUES ('${pieces.join('')}')`);
  const gap = fc.constantFrom(';', ';\r\n', ";\n-- it's\n", ';# "\n', ';\n/* ;\n */');
  const property = fc.asyncProperty(
    fc.array(fc.tuple(statement, gap)),
    fc.integer({ min: 1, max: 40 }),
    async (parts, size) => {
      const bytes = Buffer.from(`\uFEFF/*M!999999\\- enable the sandbox mode */ \n${parts.flat().join('')}`);
      const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
        bytes.subarray(at * size, (at + 1) * size),
      );
      const found = (await texts(statementsIn(chunks))).map((text) => Buffer.from(text, 'latin1').toString());
      return JSON.stringify(found) === JSON.stringify(parts.map(([text]) => text));
    },
  );
  await t.resolves(fc.assert(property, { seed: 1, numRuns: 300 }));
});

await t.test("only the tables and rows of Neutron's database are taken", async (t) => {
  const dump = `/*!50503 SET NAMES utf8mb4 */;
SET @@GLOBAL.GTID_PURGED=/*!80000 '+'*/ '3e11fa47-71ca-11e1-9e33-c80aa9429562:1-5,
4e11fa47-71ca-11e1-9e33-c80aa9429562:1-9';
CHANGE MASTER TO MASTER_LOG_FILE='bin.000001', MASTER_LOG_POS=4;
CREATE DATABASE /*!32312 IF NOT EXISTS*/ \`nova\`;
USE \`nova\`;
INSERT INTO instances VALUES (1);
USE \`ovs_neutron\`;
${NEUTRON}DELIMITER ;;
/*!50003 CREATE*/ /*!50017 DEFINER=\`root\`@\`%\`*/ /*!50003 TRIGGER t BEFORE INSERT ON ports FOR EACH ROW BEGIN
INSERT INTO log VALUES (1); INSERT INTO log VALUES (2); END */;;
DELIMITER ;
SELECT 1 INTO OUTFILE 'written';
INSERT INTO ports VALUES (1);`;
  t.same(await taken(dump), [NEUTRON.slice(0, -2), 'INSERT INTO ports VALUES (1)']);
  const inLatin1 = Buffer.from(`SET NAMES latin1;${NEUTRON}INSERT INTO a VALUES ('ü');`, 'latin1');
  t.equal((await taken(inLatin1))[1], "INSERT INTO a VALUES ('ü')");
});

await t.test('a bad dump is refused, with its line', async (t) => {
  const cases: [string, RegExp][] = [
    [`${NEUTRON}\\! true\n`, /line 2 is a command of the mysql client/],
    [`${NEUTRON}\nsource other.sql\n`, /line 3 is a command of the mysql client/],
    [
      `${NEUTRON}LOAD DATA LOCAL INFILE 'x' INTO TABLE ports;`,
      /line 2 is no statement that an SQL dump holds/,
    ],
    [`${NEUTRON}INSERT INTO ports VALUES ('a;`, /cut off.*line 2 has no end/],
    [`/*!40101 SET @OLD_SQL_MODE=@@SQL_MODE */;\n${NEUTRON}`, /closing lines of the dump are missing/],
    ['', /does not make Neutron's tables/],
    ['BZh91AY', /packed with bzip2/],
    [`USE a;\n${NEUTRON}USE b;\n${NEUTRON}`, /several databases of Neutron \(a, b\)/],
  ];
  for (const [dump, message] of cases) await t.rejects(taken(dump), message);
});

t.equal(
  portable(
    "CREATE TABLE `a` (\n  `b` text COLLATE utf8mb4_0900_bin\n) ENGINE=FEDERATED AUTO_INCREMENT=7 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci CONNECTION='elsewhere'",
    new Set(),
  ),
  'CREATE TABLE `a` (\n  `b` text COLLATE utf8mb4_bin\n) AUTO_INCREMENT=7 CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci',
  'a table keeps no engine or place, and gets collations that the server has',
);

t.equal(withoutSecretValues('{"a": [{"Password": "x"}], "b": 1}'), '{"a":[{"Password":""}],"b":1}');

await t.test("a snapshot's settings are text, and name neither code nor a server", async (t) => {
  const file = toConfigFile({
    'DEFAULT.dns_domain': ['"$host"\n[ovnkeeper]\nextensions = ./a.js'],
    'ovnkeeper.extensions': ['./a.js'],
    'OVNKEEPER.extensions': ['./a.js'],
    'ovn.ovn_nb_connection': ['unix:elsewhere'],
  });
  t.equal(file.split('\n').length, 3);
  const settings = await loadSettings([await fileWith(file)]);
  t.equal(settings.DEFAULT.dns_domain, '"$host" [ovnkeeper] extensions = ./a.js');
});

await t.test('confined settings keep nothing that leads outside', async (t) => {
  const outside = Object.entries<{ secret?: unknown }>(
    neutronOptions as object as Record<string, object>,
  ).filter(
    ([key, { secret }]) => secret ?? /connection$|_url$|endpoint|file$|_dir$|cert|_key$|listen$/.test(key),
  );
  t.same(
    outside.map(([key]) => key).filter((key) => !leadsOutside(key)),
    ['ovnkeeper.certificate_warning_days', 'DEFAULT.watch_log_file', 'ovn.vhost_sock_dir'],
  );

  const given = await loadSettings([
    await fileWith(
      '[DEFAULT]\nlog_file = a.log\ntransport_url = $broken\ndns_domain = kept\n[nova]\nauth_type = none\n' +
        '[database]\nconnection_parameters = unix_socket=live\n[ovn]\novn_sb_ca_cert = ca.pem\novs_create_tap = false\n',
    ),
  ]);
  const expected = defaultSettings({
    DEFAULT: { dns_domain: 'kept' },
    database: { connection: 'sql' },
    ovn: { ovn_nb_connection: ['nb'], ovn_sb_connection: ['sb'], ovs_create_tap: false },
  });
  t.same(
    JSON.parse(JSON.stringify(confine(given, { sql: 'sql', nb: 'nb', sb: 'sb' }))),
    JSON.parse(JSON.stringify(expected)),
  );
});
