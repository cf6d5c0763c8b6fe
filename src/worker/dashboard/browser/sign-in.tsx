import { useEffect } from "hono/jsx/dom";
import { Banner, Logo, submitting } from "./parts.tsx";

export function SignIn({ problem, onToken }: { problem: string | undefined; onToken(token: string): void }) {
  useEffect(() => document.getElementById("token")?.focus(), [problem]);
  return (
    <main class="sign-in">
      <form class="card" onSubmit={submitting((field) => onToken(field("token") ?? ""))}>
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
