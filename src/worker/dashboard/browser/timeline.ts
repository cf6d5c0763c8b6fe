import type { RunRecord, WriteRecord } from "../../../protocol/reports.ts";
import type { Why } from "../../admin/views.ts";
import { type Child, type Element, h } from "./dom.ts";
import { countOf, formatClock, formatSpan, formatWhen, objectName } from "./format.ts";
import { banner, pill, section, steerButton, tile, toneOf } from "./parts.ts";
import { causesOf, nextRun } from "./runs.ts";
import type { App } from "./types.ts";

export function keyPage(app: App, { keys, now }: Why): Child {
  const { cluster = "", controller } = app.state.place;
  const key = keys.find((one) => one.controller === controller) ?? keys[0];
  if (!key) return false;
  const [last] = key.runs;
  const buttons = [
    steerButton(app, "reconcile", cluster, key),
    steerButton(app, key.state === "paused" ? "resume" : "pause", cluster, key),
  ];
  const failed = last && toneOf(last.outcome) === "bad";
  return [
    h(
      "div",
      { class: "title" },
      h("h1", { class: "mono" }, objectName(key)),
      pill(key.state),
      h("span", { class: "actions" }, buttons),
    ),
    h(
      "dl",
      { class: "tiles" },
      tile("Kind", key.kind, `run by ${key.controller}`),
      tile("Last outcome", last?.outcome ?? "–", last?.attempt && `attempt ${last.attempt}`, failed ? "bad" : ""),
      tile("Last run", last ? formatWhen(last.startedAt, now) : "–", last && `took ${formatSpan(last.durationMs)}`),
      tile("Next run", nextRun(key, now), key.dueAt && `timer at ${formatClock(key.dueAt)}`),
    ),
    !key.exists && banner("warn", "The relay sees no such object: it is gone, or outside the controller's selectors."),
    section(
      "Timeline",
      "newest first",
      last
        ? h(
            "ol",
            { class: "timeline" },
            key.runs.map((run, i) => runItem(run, key.runs[i - 1], now)),
          )
        : h("p", { class: "empty" }, "The relay remembers no run of this key."),
    ),
  ];
}

export function runItem(run: RunRecord, above: RunRecord | undefined, now: number): Element {
  const repeated = run.error !== undefined && run.error === above?.error;
  const unlisted = run.writeCount - run.writes.length;
  const facts = [
    formatSpan(run.durationMs),
    (run.attempt ?? 1) > 1 && `attempt ${run.attempt}`,
    run.requeueAfterMs !== undefined && `again after ${formatSpan(run.requeueAfterMs)}`,
    repeated && "same error",
    run.writeCount === 0 && "no writes",
    unlisted > 0 && countOf(unlisted, "more write"),
  ];
  return h(
    "li",
    { key: run.run, class: toneOf(run.outcome) },
    h("span", { class: "when" }, formatClock(run.startedAt), h("small", {}, formatWhen(run.startedAt, now))),
    h(
      "div",
      {},
      h(
        "p",
        { class: "chips" },
        pill(run.outcome),
        run.dryRun && pill("dry run"),
        h("span", {}, causesOf(run)),
        h("span", { class: "muted" }, facts.filter(Boolean).join(" · ")),
      ),
      run.error !== undefined && !repeated && h("pre", { class: "bad" }, run.error),
      run.writes.map(writeLine),
    ),
  );
}

export function writeLine(write: WriteRecord): Element {
  const { verb, resource, subresource, code, change } = write;
  const succeeded = code >= 200 && code < 300;
  return h(
    "div",
    { class: "write mono" },
    h("span", { class: `figure ${succeeded ? "good" : "bad"}` }, code || "no answer"),
    ` ${verb} ${resource}${subresource ? `/${subresource}` : ""} ${objectName(write)}`,
    change !== undefined && h("pre", { class: "info" }, `would change ${change}`),
  );
}
