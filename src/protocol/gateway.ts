// Tells apart the features of Cloudflare that can answer in the Worker's place, since each needs another fix.

export interface ForeignAnswer {
  status: number;
  body: string;
  header(name: string): string | undefined;
}

const SKIP_RULE = "add the WAF's skip rule from docs/installing.md";

/** By the number on Cloudflare's error page. */
const ERRORS: Record<string, string> = {
  1010: `Cloudflare's Browser Integrity Check blocked the request; ${SKIP_RULE}`,
  1015: `a rate limiting rule at Cloudflare blocked the request; ${SKIP_RULE}`,
  1027: "the Worker has used up the Free plan's requests for today; move it to the Workers Paid plan",
  1101: "the Worker threw an exception; its log has the cause",
  1102: "the Worker passed its limit of CPU time or memory; the Free plan allows 10 ms of CPU, and the Workers Paid plan far more",
};

/** An error page has its number near the top. */
const READ_AT_MOST = 32 * 1024;

/** What answered, what to do about it, and how to find it in Cloudflare's logs. `accessFix` says how to send a token. */
export function explainGateway(answer: ForeignAnswer, accessFix: string): string {
  return gatewayCause(answer, accessFix) + gatewayClues(answer);
}

export function gatewayClues({ header }: ForeignAnswer): string {
  const clues = ["cf-ray", "cf-mitigated"].flatMap((name) => {
    const value = header(name);
    return value ? `${name}: ${plain(value)}` : [];
  });
  return clues.length > 0 ? ` (${clues.join(", ")})` : "";
}

export function gatewayCause({ status, body, header }: ForeignAnswer, accessFix: string): string {
  const page = body.slice(0, READ_AT_MOST);
  const title = /<title>([^<]*)/i.exec(page)?.[1];
  const signs = `${header("location")} ${header("www-authenticate")} ${title}`;
  if (header("cf-access-domain") || /cloudflare[ -]?access|\/cdn-cgi\/access\//i.test(signs))
    return `Cloudflare Access did not let the request in; ${accessFix}`;
  if (status >= 300 && status < 400)
    return `a redirect, which is not followed; check the address, or if Cloudflare Access is in front, ${accessFix}`;

  const code = header("cf-error-type") ?? /error[ _-]code\W{1,4}(1\d{3})\b/i.exec(page)?.[1] ?? "";
  if (Object.hasOwn(ERRORS, code)) return `error ${code}: ${ERRORS[code]}`;
  if (header("cf-mitigated") === "challenge")
    return `Cloudflare set a challenge, which only a browser can solve; turn Bot Fight Mode off, and ${SKIP_RULE}`;

  const gist = plain(title ?? page);
  const quoted = gist && `"${gist}"; `;
  if (status === 403 && (header("cf-ray") || /cloudflare/i.test(page)))
    return `${quoted}Cloudflare's WAF blocked the request, perhaps for a script or SQL in it; ${SKIP_RULE}`;
  if ([401, 403, 407].includes(status))
    return `${quoted}a firewall or a proxy refused the request; if it wants a token, ${accessFix}`;
  if (status === 413) return `${quoted}a proxy's limit on the size of a request is too low; raise the limit`;
  if (status >= 500) return `${quoted}something on the way to the Worker failed; try again`;
  return `${quoted}this does not look like an Outrigger Worker; check the address`;
}

function plain(text: string): string {
  return text
    .slice(0, 200)
    .replace(/[\s\p{Cc}\p{Cf}]+/gu, " ")
    .trim();
}
