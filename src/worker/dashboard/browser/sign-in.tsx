import { useEffect } from "hono/jsx/dom";
import { Banner, fieldOf, Logo } from "./parts.tsx";

export function SignIn({ problem, onToken }: { problem: string | undefined; onToken(token: string): void }) {
  useEffect(() => document.getElementById("token")?.focus(), [problem]);
  function submit(event: Event): void {
    event.preventDefault();
    onToken(fieldOf(event, "token") ?? "");
  }
  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <h1 class="brand">
          <Logo />
          Outrigger
        </h1>
        <label for="token">Token</label>
        <input id="token" name="token" type="password" autocomplete="current-password" required />
        <div role="alert">{problem && <Banner tone="bad">{problem}</Banner>}</div>
        <button type="submit" class="primary">
          Sign in
        </button>
      </form>
    </main>
  );
}
