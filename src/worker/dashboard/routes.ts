import { Hono } from "hono";
import { sessionOf, signIn, signOut } from "../admin/auth.ts";
import type { AppEnv } from "../http.ts";
import { browserScript } from "./script.ts";
import { STYLES } from "./styles.ts";

/** Trusted Types with no policy makes the browser refuse to parse any string as markup. */
const POLICY = [
  "default-src 'none'",
  ...["script", "style", "img", "connect"].map((kind) => `${kind}-src 'self'`),
  ...["base-uri", "form-action", "frame-ancestors", "trusted-types"].map((directive) => `${directive} 'none'`),
  "require-trusted-types-for 'script'",
].join("; ");

const HEADERS = {
  "content-security-policy": POLICY,
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cross-origin-opener-policy": "same-origin",
  "cache-control": "no-store",
};

const PAGE = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Outrigger</title>
<link rel="icon" href="/dashboard/icon.svg">
<link rel="stylesheet" href="/dashboard/styles.css">
<script type="module" src="/dashboard/script.js"></script>
</head>
<body><div id="app"></div><noscript>The dashboard needs JavaScript.</noscript></body>
</html>
`;

const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32">
<rect width="32" height="32" rx="8" fill="#0b7285"/>
<path d="M12 4c4 6 4 18 0 24c-4-6-4-18 0-24z" fill="#fff"/>
<path d="M12 13h11M12 19h11M23 9v14" stroke="#fff" stroke-width="2" stroke-linecap="round"/>
</svg>`;

/** The page and its assets are public and hold no data. That comes from the admin routes, once signed in. */
export function dashboardRoutes(): Hono<AppEnv> {
  const routes = new Hono<AppEnv>();
  const asset = (path: string, type: string, text: () => string): void => {
    routes.get(path, (c) => c.body(text(), 200, { ...HEADERS, "content-type": `${type}; charset=utf-8` }));
  };
  asset("/", "text/html", () => PAGE);
  asset("/dashboard/script.js", "text/javascript", browserScript);
  asset("/dashboard/styles.css", "text/css", () => STYLES);
  asset("/dashboard/icon.svg", "image/svg+xml", () => ICON);

  routes.get("/dashboard/session", async (c) => c.json({ session: await sessionOf(c) }, 200, HEADERS));
  routes.post("/dashboard/session", async (c) => c.json({ session: await signIn(c) }, 200, HEADERS));
  routes.delete("/dashboard/session", async (c) => {
    if (await sessionOf(c)) signOut(c);
    return c.json({}, 200, HEADERS);
  });
  return routes;
}
