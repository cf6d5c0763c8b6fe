import type { Session } from "../../admin/auth.ts";
import type { PermissionList, Queued } from "../../admin/views.ts";
import { callWorker, clusterPath, type Failure, loadView } from "./api.ts";
import { browser, draw } from "./dom.ts";
import { linkTo, placeOf, scopeName } from "./format.ts";
import { pageOf, titleOf } from "./page.ts";
import type { App, State } from "./types.ts";

/** The fleet's view wakes every cluster's hub, and each request is billed, so it is the slower. */
export function refreshInterval({ place }: State): number {
  return place.cluster ? 3000 : 5000;
}

/** Holds the page's state, keeps it fresh while somebody is looking, and draws it. */
export function start(): void {
  const { document, location } = browser();
  const state: State = { place: placeOf(location.hash), live: true };
  let timer: ReturnType<typeof setTimeout> | undefined;
  /** Counts loads, so that the answer to an earlier one is dropped. */
  let loads = 0;

  function update(changes: Partial<State>): void {
    Object.assign(state, changes);
    document.title = titleOf(state);
    const root = document.querySelector("#app");
    if (root) draw(root, pageOf(app));
  }

  function cancelLoad(): number {
    if (timer !== undefined) clearTimeout(timer);
    return ++loads;
  }

  function signedOut(error?: string): void {
    cancelLoad();
    update({ session: null, view: undefined, permissions: undefined, notice: undefined, error });
    document.querySelector("#token")?.focus();
  }

  async function refresh(): Promise<void> {
    const load = cancelLoad();
    if (!state.session || document.hidden) return;
    try {
      const view = await loadView(state.place);
      if (load !== loads) return;
      update({ view, loadedAt: Date.now(), error: undefined });
      if (view.type === "cluster" && view.cluster.status && !state.permissions) void checkPermissions(view.cluster.id);
    } catch (error) {
      if (load !== loads) return;
      if ((error as Failure).status === 401) return signedOut("Your session has ended. Sign in again.");
      update({ error: (error as Failure).message });
    }
    if (state.live) timer = setTimeout(refresh, refreshInterval(state));
  }

  async function checkPermissions(id: string): Promise<void> {
    const pending = {};
    update({ permissions: pending });
    const permissions = await callWorker<PermissionList>(clusterPath(id, "permissions")).catch((error: Failure) => ({
      error: error.message,
    }));
    if (state.permissions === pending) update({ permissions });
  }

  async function openSession(init?: RequestInit): Promise<void> {
    try {
      const { session } = await callWorker<{ session?: Session }>("/dashboard/session", init);
      if (!session) return signedOut();
      update({ session, error: undefined });
      if (init) document.querySelector("main")?.focus();
      await refresh();
    } catch (error) {
      signedOut(`Cannot sign in: ${(error as Failure).message}.`);
    }
  }

  function notify(text: string, failed: boolean): void {
    const notice = { text, failed };
    update({ notice });
    setTimeout(() => state.notice === notice && update({ notice: undefined }), failed ? 12_000 : 4000);
  }

  const csrf = (): Record<string, string> => ({ "outrigger-csrf": state.session?.csrf ?? "" });

  const app: App = {
    state,
    go(place) {
      location.hash = linkTo(place);
    },
    signIn(token) {
      if (/[^ -~]/.test(token)) return signedOut("Cannot sign in: a token holds only ASCII characters.");
      void openSession({ method: "POST", headers: { authorization: `Bearer ${token}` } });
    },
    signOut() {
      callWorker("/dashboard/session", { method: "DELETE", headers: csrf() }).then(
        () => signedOut(),
        (error: Failure) => notify(`Cannot sign out: ${error.message}`, true),
      );
    },
    toggleLive() {
      update({ live: !state.live });
      void refresh();
    },
    async steer(verb, cluster, { controller, namespace, name }) {
      const scope = { controller, namespace, name };
      const what = scopeName(cluster, scope);
      try {
        const init = { method: "POST", headers: csrf(), body: JSON.stringify(scope) };
        const { paused } = await callWorker<Partial<Queued>>(clusterPath(cluster, verb), init);
        const queued = paused === true ? `Queued ${what}, to run once it is resumed` : `Queued ${what}`;
        notify({ pause: `Paused ${what}`, resume: `Resumed ${what}`, reconcile: queued }[verb], false);
      } catch (error) {
        notify(`Cannot ${verb} ${what}: ${(error as Failure).message}`, true);
      }
      // The relay hears of a change a moment after the Worker has answered.
      cancelLoad();
      timer = setTimeout(refresh, 400);
    },
  };

  browser().addEventListener("hashchange", () => {
    update({ place: placeOf(location.hash), view: undefined, permissions: undefined, error: undefined });
    browser().scrollTo(0, 0);
    document.querySelector("main")?.focus({ preventScroll: true });
    void refresh();
  });
  document.addEventListener("visibilitychange", () => {
    if (state.live || !state.view) void refresh();
  });
  void openSession();
}
