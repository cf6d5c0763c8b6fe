import { Hono } from "hono";
import { secureHeaders } from "hono/secure-headers";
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
export function dashboardRoutes(): Hono<AppEnv> {
  const routes = new Hono<AppEnv>();
  for (const path of ["/", "/dashboard/*"]) {
    routes.use(path, SECURITY_HEADERS, (c, next) => {
      c.header("cache-control", "no-store");
      return next();
    });
  }
  const asset = (path: string, type: string, text: string): void => {
    routes.get(path, (c) => c.body(text, 200, { "content-type": `${type}; charset=utf-8` }));
  };
  asset("/", "text/html", PAGE);
  asset("/dashboard/script.js", "text/javascript", SCRIPT);
  asset("/dashboard/styles.css", "text/css", STYLES);
  asset("/dashboard/icon.svg", "image/svg+xml", ICON);

  routes.get("/dashboard/session", async (c) => c.json({ session: await sessionOf(c) }));
  routes.post("/dashboard/session", async (c) => c.json({ session: await signIn(c) }));
  routes.delete("/dashboard/session", async (c) => {
    if (await sessionOf(c)) signOut(c);
    return c.json({});
  });
  return routes;
}
