import { useEffect, useLayoutEffect, useState } from "hono/jsx/dom";
import type { Session } from "../../../protocol/admin/views.ts";
import { readSession, type Send, senderFor } from "./api.ts";
import { ConfirmDialog } from "./confirm.tsx";
import { type Confirmation, FrameContext, type PageFrame } from "./frame.ts";
import { forgetAnswers } from "./live.tsx";
import { pageAt, SECTIONS } from "./pages.tsx";
import { Logo } from "./parts.tsx";
import { linkTo, usePlace } from "./place.ts";
import { SignIn } from "./sign-in.tsx";

const SESSION_ENDED = "Your session has ended. Sign in again.";
/** The relay hears of a change a moment after the Worker has answered. */
const RELOAD_AFTER_MS = 400;

/** The session, and the frame around every page. */
export function App() {
  const [access, setAccess] = useState<{ session?: Session | undefined; problem?: string | undefined }>();
  const [live, setLive] = useState(true);
  const [changes, setChanges] = useState(0);
  const [notice, setNotice] = useState<{ text: string; failed: boolean }>();
  const [confirmation, setConfirmation] = useState<Confirmation>();
  const { place, refine } = usePlace();
  const session = access?.session;
  const page = pageAt(place);

  function signedOut(problem?: string): void {
    forgetAnswers();
    setNotice(undefined);
    setConfirmation(undefined);
    setAccess({ problem });
  }

  function signIn(token?: string): void {
    const init = token === undefined ? undefined : { method: "POST", headers: { authorization: `Bearer ${token}` } };
    if (token && /[^ -~]/.test(token)) signedOut("Cannot sign in: a token holds only ASCII characters.");
    else
      readSession(init).then(
        (opened) => setAccess({ session: opened }),
        (error: Error) => signedOut(`Cannot sign in: ${error.message}.`),
      );
  }

  async function change(what: string, run: (send: Send) => Promise<string | undefined>): Promise<void> {
    try {
      // Signing in from another tab replaces the cookie, and with it the CSRF token.
      const current = await readSession();
      if (!current) return signedOut(SESSION_ENDED);
      setAccess({ session: current });
      const text = await run(senderFor(current));
      setNotice(text === undefined ? undefined : { text, failed: false });
    } catch (error) {
      setNotice({ text: `Cannot ${what}: ${(error as Error).message}`, failed: true });
    }
    setTimeout(() => setChanges((count) => count + 1), RELOAD_AFTER_MS);
  }

  async function signOut(send: Send): Promise<undefined> {
    await send("DELETE", "/dashboard/session");
    signedOut();
  }

  useEffect(() => signIn(), []);
  // A question about one page must not be answered on another.
  useEffect(() => setConfirmation(undefined), [place]);
  useEffect(() => {
    const timer = notice && setTimeout(() => setNotice(undefined), notice.failed ? 20_000 : 6000);
    return () => clearTimeout(timer);
  }, [notice]);
  useLayoutEffect(() => {
    const names = session ? page.crumbs.map(({ text }) => text).reverse() : [];
    document.title = [...names, "Outrigger"].join(" · ");
  });

  if (!access) return <div />;
  if (!session) return <SignIn problem={access.problem} onToken={signIn} />;
  const frame: PageFrame = {
    place,
    refine,
    live,
    changes,
    change,
    may: (action) => session.caller.actions.includes(action),
    confirm: setConfirmation,
    sessionEnded: () => signedOut(SESSION_ENDED),
  };
  return (
    <FrameContext.Provider value={frame}>
      <header class="top">
        <a class="brand" href={linkTo({})} aria-label="Outrigger">
          <Logo />
          <span>Outrigger</span>
        </a>
        <nav aria-label="Sections">
          {SECTIONS.map(({ title, place: to }) => (
            <a key={title} href={linkTo(to)} aria-current={to.page === place.page ? "true" : undefined}>
              {title}
            </a>
          ))}
        </nav>
        <span class="chip">{session.caller.name === "read" ? "read-only" : session.caller.name}</span>
        <button
          type="button"
          class={`live ${live ? "info" : ""}`}
          aria-pressed={`${live}`}
          onClick={() => setLive(!live)}
        >
          Live
        </button>
        <button type="button" class="quiet" onClick={() => change("sign out", signOut)}>
          Sign out
        </button>
      </header>
      <main tabindex={-1}>
        {page.crumbs.length > 1 && (
          <nav class="crumbs" aria-label="Breadcrumbs">
            {page.crumbs.slice(0, -1).map(({ text, place: to }) => (
              <a key={linkTo(to)} href={linkTo(to)}>
                {text}
              </a>
            ))}
          </nav>
        )}
        <div key={page.crumbs.map(({ place: to }) => linkTo(to)).join()}>{page.content}</div>
      </main>
      <div role="status">{notice && <p class={`toast ${notice.failed ? "bad" : ""}`}>{notice.text}</p>}</div>
      {confirmation && <ConfirmDialog confirmation={confirmation} onClose={() => setConfirmation(undefined)} />}
    </FrameContext.Provider>
  );
}
