import { remember } from "../../common/remember.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Log } from "../log.ts";

const REMEMBERED = 500;

/** Logs each `Warning` header once. They are the only sign of a field that was dropped, or an API that is deprecated. */
export function warningLogger(log: Log): (header: string, path: string) => void {
  const seen = new Map<string, true>();
  return (header, path) => {
    const text = (/^299 \S+ "(.*)"$/.exec(header)?.[1]?.replace(/\\(.)/g, "$1") ?? header).slice(0, LIMITS.errorLength);
    if (!seen.has(text)) log("info", `the API server warns: ${text}`, { path });
    remember(seen, text, true, REMEMBERED);
  };
}
