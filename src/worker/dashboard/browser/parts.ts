import type { Pause } from "../../../protocol/manifest.ts";
import { type Child, type Element, h } from "./dom.ts";
import { formatCount, scopeName } from "./format.ts";
import type { App } from "./types.ts";

export type Tone = "good" | "warn" | "bad" | "info" | "";

/** The colour of a state or an outcome. A word from a newer relay has none. */
export function toneOf(word: string): Tone {
  if (["connected", "running", "success", "active"].includes(word)) return "good";
  if (["silent", "waiting", "slowed", "paused", "lost"].includes(word)) return "warn";
  if (["away", "error", "terminal", "unreadable"].includes(word)) return "bad";
  return ["queued", "requeue", "continue", "dry run"].includes(word) ? "info" : "";
}

export function pill(word: string, text = word): Element {
  return h("span", { class: `pill ${toneOf(word)}` }, text);
}

export function banner(tone: Tone, ...children: Child[]): Element {
  return h("p", { class: `banner ${tone}` }, children);
}

export function labelChips(labels: Record<string, string>): Element {
  const chips = Object.entries(labels).map(([key, value]) => h("span", { class: "chip" }, `${key}=${value}`));
  return h("span", { class: "chips" }, chips);
}

/** A count that draws the eye only when it is not zero. */
export function figure(count: number, tone: Tone = ""): Element {
  return h("span", { class: count === 0 ? "faint" : `figure ${tone}` }, formatCount(count));
}

export function tile(label: string, value: Child, note: Child, tone: Tone = ""): Element {
  return h(
    "div",
    { class: "tile" },
    h("dt", {}, label),
    h("dd", { class: `value ${tone}` }, value),
    h("dd", { class: "muted" }, note),
  );
}

export function section(title: string, note: Child, ...children: Child[]): Element {
  return h(
    "section",
    { class: "card", key: title, "aria-label": title },
    h("header", {}, h("h2", {}, title), h("span", { class: "muted" }, note)),
    children,
  );
}

export interface Column<Row> {
  title: string;
  /** How it is laid out. On a phone a row is a card, in which `lead` and `wide` take a line each. */
  style?: "lead" | "wide" | "status" | "number" | "trend" | "actions";
  cell(row: Row): Child;
}

export function table<Row>(rows: readonly Row[], keyOf: (row: Row) => string, columns: Column<Row>[]): Element {
  const heads = columns.map(({ title, style }) => h("th", { scope: "col", class: style }, h("span", {}, title)));
  const cellsOf = (row: Row): Element[] =>
    columns.map(({ title, style, cell }) => h("td", { class: style, "data-title": title }, cell(row)));
  return h(
    "table",
    {},
    h("thead", {}, h("tr", {}, heads)),
    h(
      "tbody",
      {},
      rows.map((row) => h("tr", { key: keyOf(row) }, cellsOf(row))),
    ),
  );
}

/** Nothing for a read-only session. */
export function steerButton(app: App, verb: "pause" | "resume" | "reconcile", cluster: string, scope: Pause): Child {
  if (app.state.session?.role !== "admin") return false;
  const label = { pause: "Pause", resume: "Resume", reconcile: "Reconcile" }[verb];
  const onclick = (): void => app.steer(verb, cluster, scope);
  return h("button", { "aria-label": `${label} ${scopeName(cluster, scope)}`, onclick }, label);
}
