// Lets one text of each query serve every known schema.
import {
  AliasNode,
  IdentifierNode,
  OperationNodeTransformer,
  RawNode,
  ReferenceNode,
  SelectionNode,
  TableNode,
  type ColumnNode,
  type KyselyPlugin,
  type OperationNode,
  type PluginTransformQueryArgs,
  type PluginTransformResultArgs,
  type RootOperationNode,
} from 'kysely';
import { newestRelease } from '../releases/catalog.js';
import type { Release } from '../releases/release.js';
import type { ApiWorker } from '../releases/weigh-signs.js';
import type { Column } from './tables/columns.js';
import { tables, type Database } from './tables/index.js';

const columnsByTable: Readonly<Record<string, Readonly<Record<string, Column<unknown>>>>> = tables;

/** A lacking table reads as empty, and a lacking column as its default. A write to either fails. Raw SQL is left as it is. */
export class OlderSchema implements KyselyPlugin {
  /** As the last check found it. */
  release: Release = newestRelease;
  /** Kept here too, since all of a pool's handles share this object. */
  workers: readonly ApiWorker[] = [];

  /** The one that a pool shares with its connections and transactions. */
  static of(db: Database): OlderSchema | undefined {
    return db.getExecutor().plugins.find((plugin) => plugin instanceof OlderSchema);
  }

  transformQuery({ node }: PluginTransformQueryArgs): RootOperationNode {
    const { lacksInSchema } = this.release;
    if (lacksInSchema.length === 0) return node;
    const named = new TableNames();
    named.transformNode(node);
    const lacking = lacksInSchema.filter((name) => named.found.has(name.split('.')[0] as string));
    if (lacking.length === 0) return node;
    const written = writtenTable(node) ?? '';
    if (lacking.includes(written))
      throw new Error(`Neutron ${this.release.name} has no table ${written} to write to`);
    return new Without(lacking).transformNode(node);
  }

  transformResult({ result }: PluginTransformResultArgs): Promise<typeof result> {
    return Promise.resolve(result);
  }
}

/** The release whose schema the database had at the last check. Each snapshot and transaction checks. */
export function schemaOf(db: Database): Release {
  return OlderSchema.of(db)?.release ?? newestRelease;
}

function tableName(node: OperationNode | undefined): string | undefined {
  if (node && AliasNode.is(node)) return tableName(node.node);
  return node && TableNode.is(node) ? node.table.identifier.name : undefined;
}

class TableNames extends OperationNodeTransformer {
  readonly found = new Set<string>();

  protected override transformTable(node: TableNode): TableNode {
    this.found.add(node.table.identifier.name);
    return node;
  }
}

function writtenTable(node: RootOperationNode): string | undefined {
  if (node.kind === 'InsertQueryNode') return tableName(node.into);
  if (node.kind === 'UpdateQueryNode') return tableName(node.table);
  return node.kind === 'DeleteQueryNode' ? tableName(node.from.froms[0]) : undefined;
}

function columnName(node: OperationNode | undefined): string | undefined {
  if (node && ReferenceNode.is(node)) return columnName(node.column);
  return node?.kind === 'ColumnNode' ? (node as ColumnNode).column.name : undefined;
}

class Without extends OperationNodeTransformer {
  readonly #lacking: readonly string[];

  constructor(lacking: readonly string[]) {
    super();
    this.#lacking = lacking;
  }

  protected override transformNodeImpl<Node extends OperationNode>(node: Node): Node {
    return (this.#replaced(node) ?? super.transformNodeImpl(node)) as Node;
  }

  #replaced(node: OperationNode): OperationNode | undefined {
    if (ReferenceNode.is(node)) return this.#defaultOf(node) ?? node;
    if (SelectionNode.is(node)) {
      const value = this.#defaultOf(node.selection);
      return value && SelectionNode.create(named(value, columnName(node.selection) ?? ''));
    }
    const table = tableName(node);
    if (table === undefined || !this.#lacking.includes(table)) return undefined;
    const columns = Object.keys(columnsByTable[table] ?? {}).map((column) => `null as ${column}`);
    const empty = RawNode.createWithSql(`(select ${columns.join(', ')} from dual where false)`);
    return AliasNode.is(node) ? ({ ...node, node: empty } as AliasNode) : named(empty, table);
  }

  /** Tables have aliases, so the column's name decides, in a query that names its table somewhere. */
  #defaultOf(node: OperationNode): OperationNode | undefined {
    const column = columnName(node) ?? '';
    const [table] = this.#lacking.find((name) => name.endsWith(`.${column}`))?.split('.') ?? [];
    if (table === undefined) return undefined;
    return RawNode.createWithSql(columnsByTable[table]?.[column]?.isNullable ? 'null' : '0');
  }
}

function named(node: OperationNode, name: string): AliasNode {
  return AliasNode.create(node, IdentifierNode.create(name));
}
