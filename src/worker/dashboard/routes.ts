import { type Context, type Handler, Hono, type Next } from "hono";
import { secureHeaders } from "hono/secure-headers";
import { allow } from "../access/allow.ts";
import { sessionOf, signIn, signOut } from "../access/sessions.ts";
import type { AppEnv } from "../http.ts";
import { SCRIPT, STYLES } from "./bundle.generated.ts";

const SECURITY_HEADERS = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: ["'none'"],
    scriptSrc: ["'self'"],
    styleSrc: ["'self'"],
    imgSrc: ["'self'"],
    connectSrc: ["'self'"],
    baseUri: ["'none'"],
    formAction: ["'none'"],
    frameAncestors: ["'none'"],
    // Trusted Types with no policy makes the browser refuse to parse any string as markup.
    trustedTypes: ["'none'"],
    requireTrustedTypesFor: ["'script'"],
  },
  // It would bind every subdomain of the user's domain, which is their decision.
  strictTransportSecurity: false,
  xFrameOptions: "DENY",
});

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
export function dashboardRoutes() {
  const open = [allow("anybody"), SECURITY_HEADERS, noStore] as const;
  return new Hono<AppEnv>()
    .get("/", ...open, asset("text/html", PAGE))
    .get("/dashboard/script.js", ...open, asset("text/javascript", SCRIPT))
    .get("/dashboard/styles.css", ...open, asset("text/css", STYLES))
    .get("/dashboard/icon.svg", ...open, asset("image/svg+xml", ICON))
    .get("/dashboard/session", ...open, async (c) => c.json({ session: await sessionOf(c) }))
    .post("/dashboard/session", ...open, async (c) => c.json({ session: await signIn(c) }))
    .delete("/dashboard/session", ...open, async (c) => {
      if (await sessionOf(c)) signOut(c);
      return c.json({});
    });
}

function noStore(c: Context, next: Next): Promise<void> {
  c.header("cache-control", "no-store");
  return next();
}

function asset(type: string, text: string): Handler {
  return (c) => c.body(text, 200, { "content-type": `${type}; charset=utf-8` });
}
