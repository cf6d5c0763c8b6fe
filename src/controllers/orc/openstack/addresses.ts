/** One spelling for an IP address or prefix, since Neutron rewrites some of those it is sent. */
export function canonical(text: string): string {
  const [address = "", length] = text.split("/");
  const host = address.includes(":")
    ? URL.parse(`http://[${address}]`)?.hostname.slice(1, -1)
    : address.replace(/\b0+(?=\d)/g, "");
  return `${host ?? address}${length === undefined ? "" : `/${Number(length)}`}`;
}
