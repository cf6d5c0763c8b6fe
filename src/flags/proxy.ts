import { BlockList, isIP } from "node:net";

/** The proxy that HTTPS_PROXY and NO_PROXY choose for an address. Plain HTTP is for loopback alone, and needs none. */
export function proxyFor(address: string, env: Record<string, string | undefined>): string | undefined {
  const url = URL.parse(address);
  const given = env.HTTPS_PROXY || env.https_proxy;
  if (!given || url?.protocol !== "https:") return undefined;
  const exceptions = (env.NO_PROXY || env.no_proxy || "").toLowerCase().split(/[\s,]+/);
  if (exceptions.some((entry) => covers(entry, url))) return undefined;
  const proxy = URL.parse(given.includes("://") ? given : `http://${given}`);
  // The value is not quoted, as it may hold a password.
  if (!proxy || !/^https?:$/.test(proxy.protocol))
    throw new Error("HTTPS_PROXY must be an http:// or https:// address, as in http://proxy.internal:3128");
  return proxy.href;
}

/** An entry is `*`, a domain (its subdomains count too), an address, or a CIDR range. It may name a port. */
function covers(entry: string, url: URL): boolean {
  if (entry === "*") return true;
  const host = url.hostname.replace(/^\[|\]$/g, "");
  const [, network = "", bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (isIP(network)) {
    const family = isIP(network) === 4 ? "ipv4" : "ipv6";
    if (isIP(host) !== isIP(network) || Number(bits) > (family === "ipv4" ? 32 : 128)) return false;
    const range = new BlockList();
    range.addSubnet(network, Number(bits), family);
    return range.check(host, family);
  }
  const [, name = "", port] = isIP(entry) ? [entry, entry] : (/^\[?(.*?)\]?(?::(\d+))?$/.exec(entry) ?? []);
  const domain = name.replace(/^\*?\./, "");
  if (domain === "" || (port !== undefined && port !== (url.port || "443"))) return false;
  return host === domain || host.endsWith(`.${domain}`);
}
