// The Worker's types and the DOM's cannot be loaded together, so the little that the page uses is declared here.

export interface DomEvent {
  preventDefault(): void;
  currentTarget: { elements: { namedItem(name: string): { value: string } | null } };
}

export interface DomNode {
  readonly childNodes: ArrayLike<DomNode>;
  nodeValue: string | null;
  insertBefore(node: DomNode, before: DomNode | null): void;
  remove(): void;
  setAttribute(name: string, value: string): void;
  removeAttribute(name: string): void;
  focus(options?: { preventScroll: boolean }): void;
  /** What it was last drawn from. */
  drawn?: Element | string;
}

export interface Browser {
  document: {
    title: string;
    readonly hidden: boolean;
    readonly activeElement: DomNode | null;
    querySelector(selector: string): DomNode | null;
    createElementNS(namespace: string, tag: string): DomNode;
    createTextNode(text: string): DomNode;
    addEventListener(type: string, listener: () => void): void;
  };
  location: { hash: string };
  addEventListener(type: string, listener: () => void): void;
  scrollTo(x: number, y: number): void;
}

/** Attributes, and handlers such as `onclick`. `key` keeps an element, and so its focus, when a list is reordered. */
export type Props = Record<string, string | number | boolean | undefined | ((event: DomEvent) => void)>;

export interface Element {
  tag: string;
  props: Props;
  children: (Element | string)[];
}

export type Child = Element | string | number | false | undefined | readonly Child[];

export function browser(): Browser {
  return globalThis as unknown as Browser;
}

/** Describes an element. A string among its children only ever becomes a text node. */
export function h(tag: string, props: Props = {}, ...children: Child[]): Element {
  return { tag, props, children: flatten(children) };
}

/** An absent child leaves an empty text in its place, so that its siblings keep their positions. */
export function flatten(child: Child): (Element | string)[] {
  if (Array.isArray(child)) return child.flatMap(flatten);
  return [typeof child === "object" ? (child as Element) : child === false ? "" : String(child ?? "")];
}

/** Makes the page match a description, leaving alone what has not changed: focus, selections and typed text. */
export function draw(root: DomNode, children: Child): void {
  const focused = browser().document.activeElement;
  drawChildren(root, flatten(children));
  if (browser().document.activeElement !== focused) focused?.focus({ preventScroll: true });
}

export function drawChildren(parent: DomNode, children: (Element | string)[]): void {
  const identities = (items: (Element | string | undefined)[]): string[] => {
    let unkeyed = 0;
    return items.map((item) =>
      typeof item !== "object" ? `${unkeyed++}` : `${item.tag} ${item.props.key ?? unkeyed++}`,
    );
  };
  const present = Array.from(parent.childNodes);
  const had = identities(present.map((node) => node.drawn));
  const reusable = new Map(present.map((node, i) => [had[i], node]));
  const wanted = identities(children);
  const nodes = children.map((child, i) => {
    const node = reusable.get(wanted[i]) ?? createNode(child);
    reusable.delete(wanted[i]);
    updateNode(node, child);
    return node;
  });
  const kept = new Set(nodes);
  for (const node of present) if (!kept.has(node)) node.remove();
  for (const [i, node] of nodes.entries()) {
    if (parent.childNodes[i] !== node) parent.insertBefore(node, parent.childNodes[i] ?? null);
  }
}

export function createNode(child: Element | string): DomNode {
  const { document } = browser();
  if (typeof child === "string") return document.createTextNode("");
  const namespace = ["svg", "path"].includes(child.tag) ? "2000/svg" : "1999/xhtml";
  return document.createElementNS(`http://www.w3.org/${namespace}`, child.tag);
}

export function updateNode(node: DomNode, child: Element | string): void {
  const before = typeof node.drawn === "object" ? node.drawn.props : {};
  node.drawn = child;
  if (typeof child === "string") {
    if (node.nodeValue !== child) node.nodeValue = child;
    return;
  }
  for (const name of Object.keys({ ...before, ...child.props })) {
    const value = child.props[name];
    if (name === "key" || value === before[name]) continue;
    if (name.startsWith("on")) Object.assign(node, { [name]: value });
    else if (value === undefined || value === false) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : String(value));
  }
  drawChildren(node, child.children);
}

export function fieldOf(submit: DomEvent, name: string): string {
  return submit.currentTarget.elements.namedItem(name)?.value.trim() ?? "";
}
