/**
 * Circles among the entries of one folder that pass through at least two subfolders.
 * `imports` are `[from, to]` pairs of files; each circle is returned as the imports that close it.
 */
export function folderCircles(imports) {
  const graph = new Map();
  for (const pair of imports) {
    const [from, to] = siblingsAbove(...pair);
    if (!graph.has(from)) graph.set(from, new Map());
    graph.get(from).set(to, pair);
  }
  const folders = [...graph.keys()].filter((entry) => entry.endsWith('/'));
  const reported = new Set();
  const circles = [];
  for (const first of folders) {
    for (const second of folders) {
      if (first >= second || (reported.has(first) && reported.has(second))) continue;
      const there = shortestPath(graph, first, second);
      const back = there && shortestPath(graph, second, first);
      if (!back) continue;
      reported.add(first).add(second);
      circles.push([...there, ...back]);
    }
  }
  return circles;
}

/** For `a/b/c.ts` and `a/d.ts`, `a/b/` and `a/d.ts`. */
function siblingsAbove(...files) {
  const [left, right] = files.map((file) => file.split(/(?<=\/)/));
  const depth = left.findIndex((part, index) => part !== right[index]) + 1;
  return [left, right].map((parts) => parts.slice(0, depth).join(''));
}

function shortestPath(graph, start, end) {
  // A Map's iterator also visits what is added meanwhile, which makes this breadth first.
  const paths = new Map([[start, []]]);
  for (const [entry, path] of paths) {
    for (const [next, pair] of graph.get(entry) ?? []) if (!paths.has(next)) paths.set(next, [...path, pair]);
  }
  return paths.get(end);
}
