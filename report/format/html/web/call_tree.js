// The flame graph's data: stacks merged from the outside in, and laid out as boxes.
//
// A node is {key, frame, label, value, children}. A "bundle" stands for siblings that are too
// narrow to see; zooming into it spreads them out, so that every frame can be reached.

const NARROWEST_BOX = 6; // pixels
const BUNDLE_WIDTH = 1 / 16; // of the graph

// Most nodes have one child, so only those with many get a map.
const childAt = (node, key) =>
  node.byKey ? node.byKey.get(key) : node.children.find((child) => child.key === key);

function childOf(node, key, frame, label) {
  let child = childAt(node, key);
  if (child) return child;
  node.children.push((child = { key, frame, label, value: 0, children: [], byKey: null }));
  if (node.children.length > 8) node.byKey ??= new Map(node.children.map((c) => [c.key, c]));
  node.byKey?.set(key, child);
  return child;
}

function orderChildren(node) {
  if (node.children.length > 1) node.children.sort((a, b) => b.value - a.value);
  node.children.forEach(orderChildren);
  return node;
}

function callTree(sites, valueOf, withLibraries) {
  const root = { label: "All", value: 0, children: [] };
  for (const site of sites.filter(valueOf)) {
    const value = valueOf(site);
    const frames = withLibraries
      ? site.frames.map(frameAt)
      : [callee(site), ...informativeFrames(site)].filter(Boolean);
    let node = root;
    root.value += value;
    if (!frames.length) childOf(root, "", null, "no stack").value += value;
    for (const frame of frames.reverse()) {
      frame.key ??= [frameName(frame), frame.file ?? frame.module, frame.line].join("\n");
      node = childOf(node, frame.key, frame);
      node.value += value;
    }
  }
  return orderChildren(root);
}

// Sets `matches` and `found` on every node. Returns the value under matching frames, counted once.
function searchTree(node, query) {
  const below = sum(node.children, (child) => searchTree(child, query));
  node.matches = Boolean(query && node.frame && frameMatches(node.frame, query));
  return (node.found = node.matches ? node.value : below);
}

function bundled(children, narrowest, enough) {
  const result = children.filter((child) => child.value >= narrowest);
  let members = [],
    value = 0;
  function close() {
    const label = count(members.length, "call");
    result.push(
      members.length > 1 ? { bundle: true, label, value, children: members } : members[0],
    );
    members = [];
    value = 0;
  }
  for (const child of children.slice(result.length)) {
    members.push(child);
    value += child.value;
    if (value >= enough) close();
  }
  if (members.length) close();
  return result;
}

// `path` leads from the root to the node that fills the graph. Returns boxes in depth-first order:
// {node, parent, depth, left, width, closed}, with `left` and `width` as fractions. A closed box
// hides its children.
function layOut(path, pixels) {
  const boxes = [],
    whole = path.at(-1).value;
  const narrowest = whole * Math.min(NARROWEST_BOX / pixels, BUNDLE_WIDTH);
  function add(node, parent, left, width) {
    const box = { node, parent, depth: parent ? parent.depth + 1 : 0, left, width };
    boxes.push(box);
    return box;
  }
  function addChildren(parent) {
    let left = parent.left;
    for (const node of bundled(parent.node.children, narrowest, whole * BUNDLE_WIDTH)) {
      const box = add(node, parent, left, node.value / whole);
      box.closed = node.bundle || node.value < narrowest;
      if (!box.closed) addChildren(box);
      left += box.width;
    }
  }
  addChildren(path.reduce((parent, node) => add(node, parent, 0, 1), null));
  return boxes;
}

const pathTo = (box) => (box ? [...pathTo(box.parent), box.node] : []);

// The longest start of `path` that exists in the tree under `root`.
function samePath(root, path) {
  const result = [root];
  for (const { key } of path.slice(1).filter((node) => !node.bundle)) {
    const child = childAt(result.at(-1), key);
    if (!child) break;
    result.push(child);
  }
  return result;
}
