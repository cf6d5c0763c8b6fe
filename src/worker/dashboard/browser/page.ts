import { clusterPage } from "./cluster.ts";
import { type Child, type Element, fieldOf, h } from "./dom.ts";
import { formatClock, linkTo, objectName } from "./format.ts";
import { overviewPage } from "./overview.ts";
import { banner } from "./parts.ts";
import { keyPage } from "./timeline.ts";
import type { App, Place, State } from "./types.ts";

export function titleOf({ session, place }: State): string {
  return [session && objectName(place), session && place.cluster, "Outrigger"].filter(Boolean).join(" · ");
}

export function pageOf(app: App): Child {
  const { session, notice } = app.state;
  if (session === undefined) return [];
  if (session === null) return signInPage(app);
  return [
    topBar(app),
    h("main", { tabindex: -1 }, loadProblem(app.state), content(app)),
    h("div", { role: "status" }, notice && h("p", { class: `toast ${notice.failed ? "bad" : ""}` }, notice.text)),
  ];
}

export function content(app: App): Child {
  const { view, error } = app.state;
  if (!view) return !error && h("p", { class: "empty" }, "Loading…");
  if (view.type === "fleet") return overviewPage(app, view.fleet);
  return view.type === "cluster" ? clusterPage(app, view.cluster) : keyPage(app, view.why);
}

export function loadProblem({ error, view, loadedAt = 0 }: State): Child {
  const text = view ? `Not updated since ${formatClock(loadedAt)}: ${error}` : `Cannot load this: ${error}`;
  return h("div", { role: "alert" }, error !== undefined && banner("bad", text));
}

export function logo(): Element {
  return h("img", { src: "/dashboard/icon.svg", alt: "", width: 26, height: 26 });
}

export function topBar(app: App): Element {
  const { place, live, error, session } = app.state;
  const crumb = (text: string, to: Place, last: boolean): Element =>
    h("a", { href: linkTo(to), "aria-current": last && "page" }, text);
  return h(
    "header",
    { class: "top" },
    h("a", { class: "brand", href: "#", "aria-label": "Outrigger" }, logo(), h("span", {}, "Outrigger")),
    h(
      "nav",
      { "aria-label": "Breadcrumbs" },
      crumb("Fleet", {}, !place.cluster),
      place.cluster && crumb(place.cluster, { cluster: place.cluster }, !place.name),
      place.name && crumb(objectName(place), place, true),
    ),
    session?.role === "read" && h("span", { class: "chip" }, "read-only"),
    h(
      "button",
      { class: `live ${!live ? "" : error ? "bad" : "good"}`, "aria-pressed": String(live), onclick: app.toggleLive },
      "Live",
    ),
    h("button", { class: "quiet", onclick: app.signOut }, "Sign out"),
  );
}

export function signInPage(app: App): Element {
  const { error } = app.state;
  return h(
    "main",
    { class: "sign-in", key: "sign-in" },
    h(
      "form",
      {
        class: "card",
        onsubmit(event) {
          event.preventDefault();
          app.signIn(fieldOf(event, "token"));
        },
      },
      h("h1", { class: "brand" }, logo(), "Outrigger"),
      h("label", { for: "token" }, "Admin or read-only token"),
      h("input", { id: "token", type: "password", autocomplete: "current-password", required: true }),
      h("div", { role: "alert" }, error && banner("bad", error)),
      h("button", { class: "primary" }, "Sign in"),
    ),
  );
}
