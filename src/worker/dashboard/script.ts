import * as api from "./browser/api.ts";
import * as app from "./browser/app.ts";
import * as chart from "./browser/chart.ts";
import * as cluster from "./browser/cluster.ts";
import * as dom from "./browser/dom.ts";
import * as format from "./browser/format.ts";
import * as overview from "./browser/overview.ts";
import * as page from "./browser/page.ts";
import * as parts from "./browser/parts.ts";
import * as runs from "./browser/runs.ts";
import * as timeline from "./browser/timeline.ts";

/**
 * The page's script: the source text of the functions under browser/, as the Worker's bundler left it. They are thus
 * typed and linted with the rest, yet need no bundler rule or build step in a user's project.
 *
 * The price is that those modules may hold nothing but types and exported function declarations, and may import
 * values only from each other. A bundler that renames a function renames its callers too, so the texts still agree.
 */
export function browserScript(): string {
  const modules = [api, app, chart, cluster, dom, format, overview, page, parts, runs, timeline];
  const functions = modules.flatMap((module) => Object.values(module)).filter((one) => one !== app.start);
  return [namingHelper(), ...functions, `(${app.start})();`].join("\n");
}

/** Wrangler wraps inner functions in a helper that keeps their names: `__name`, or something else once minified. */
function namingHelper(): string {
  const [, helper] = /([\w$]+)\(\s*\(\)\s*=>/.exec(String(probe)) ?? [];
  return helper ? `function ${helper}(value) { return value; }` : "";
}

function probe(): object {
  return { named: () => 0 };
}
