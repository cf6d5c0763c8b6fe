// Installs the package outside the checkout, as a user would, and puts a new project through its paces.
// Usage: node scripts/check-package.ts [tarball | git | folder]...   Git installs the last commit, not the work tree.
import { spawnSync } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";

const ROOT = resolve(import.meta.dirname, "..");
const PROMISED = [
  "LICENSE",
  "docs/tutorial.md",
  "deploy/chart/Chart.yaml",
  "deploy/chart/files/relay.mjs.br",
  "dist/relay/Dockerfile",
];
const WEBHOOK = `import jwt from "jsonwebtoken";
import { defineMutatingWebhook } from "outrigger";
import { Greeting } from "./greeting.ts";

export const signed = defineMutatingWebhook({
  name: "signed",
  for: Greeting,
  failurePolicy: "Fail",
  mutate({ metadata, spec }) {
    const token = jwt.sign({ name: spec.name }, "a-key", { noTimestamp: true });
    metadata.annotations = { ...metadata.annotations, "example.com/signed": token };
  },
});
`;
const scratch = realpathSync(mkdtempSync(join(tmpdir(), "outrigger-package-")));

// What `npm run` says about the checkout must not reach the installs elsewhere.
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^(npm_(package|lifecycle|config_local)|INIT_CWD)/.test(name),
);
const env = {
  ...Object.fromEntries(inherited),
  ...{ npm_config_audit: "false", npm_config_fund: "false", npm_config_prefer_offline: "true" },
  ...{ WRANGLER_SEND_METRICS: "false", WRANGLER_HIDE_BANNER: "true", NO_COLOR: "1" },
};

function run(cwd: string, program: string, ...args: string[]): string {
  const started = Date.now();
  const { status, stdout, stderr, error } = spawnSync(program, args, { cwd, env, encoding: "utf8", timeout: 900_000 });
  const command = [program, ...args].join(" ");
  if (status !== 0) throw new Error(`${command} failed in ${cwd}:\n${error?.message ?? ""}${stdout}${stderr}`);
  console.log(`  ${command} (${Math.round((Date.now() - started) / 1000)} s)`);
  return stdout;
}

/** Gives the new project a webhook that uses a CommonJS library. */
function addWebhook(project: string): void {
  const edit = (name: string, change: (text: string) => string): void =>
    writeFileSync(join(project, name), change(readFileSync(join(project, name), "utf8")));
  writeFileSync(join(project, "src/webhook.ts"), WEBHOOK);
  edit(
    "worker.ts",
    (text) =>
      `import { signed } from "./src/webhook.ts";\n${text.replace("[greetings]", "[greetings], webhooks: [signed]")}`,
  );
  edit("wrangler.toml", (text) => text.replace("compatibility_flags = [", '$&"nodejs_compat", '));
}

function need(holds: unknown, problem: string): void {
  if (!holds) throw new Error(problem);
}

/** Installs `spec` somewhere, and gives the command that it brings. */
function install(spec: string, directory: string): string {
  writeFileSync(join(directory, "package.json"), "{}");
  run(directory, "npm", "install", spec);
  return join(directory, "node_modules/.bin/outrigger");
}

/** Each gives an `outrigger` command, and what its projects should then depend on. */
const WAYS: Record<string, (directory: string) => { command: string; spec: string }> = {
  tarball(directory) {
    run(ROOT, "npm", "pack", "--pack-destination", directory);
    const spec = `file:${join(directory, readdirSync(directory)[0] ?? "")}`;
    return { command: install(spec, directory), spec };
  },
  git(directory) {
    const commit = run(ROOT, "git", "rev-parse", "HEAD").trim();
    const spec = `git+${pathToFileURL(ROOT)}#${commit}`;
    return { command: install(spec, directory), spec };
  },
  folder: () => ({ command: join(ROOT, "bin/outrigger.js"), spec: `file:${ROOT}` }),
};

function check(way: string): void {
  console.log(`From a ${way}:`);
  const [tool, project] = [join(scratch, `${way}-tool`), join(scratch, way)];
  mkdirSync(tool);
  const obtain = WAYS[way];
  if (!obtain) throw new Error(`choose among ${Object.keys(WAYS).join(", ")}`);
  const { command, spec } = obtain(tool);
  run(scratch, command, "init", way);
  const { dependencies } = JSON.parse(readFileSync(join(project, "package.json"), "utf8"));
  need(dependencies.outrigger === spec, `the project depends on ${dependencies.outrigger}, not on ${spec}`);

  run(project, "npm", "install", "jsonwebtoken@9", "@types/jsonwebtoken@9");
  addWebhook(project);
  const installed = join(project, "node_modules/outrigger");
  for (const path of PROMISED) need(existsSync(join(installed, path)), `the package lacks ${path}`);
  need(realpathSync(installed) === installed, "Outrigger was linked, not copied");
  need(!existsSync(join(installed, "node_modules/zod")), "Outrigger has a zod of its own");
  const runtimes = run(project, "npm", "ls", "workerd", "--all", "--parseable").trim().split("\n");
  need(runtimes.length === 1, `workerd is installed more than once: ${runtimes.join(", ")}`);
  need(
    run(project, "node", join(installed, "dist/relay/relay.mjs"), "--help").includes("Usage"),
    "the relay gives no help",
  );
  run(project, "npm", "test");
  run(project, "npm", "run", "typecheck");
  need(run(project, "npm", "run", "-s", "crds").includes("CustomResourceDefinition"), "no CRD was printed");
  const upload = /Total Upload.*/.exec(run(project, "npx", "wrangler", "deploy", "--dry-run"));
  need(upload, "wrangler did not say what it would upload");
  console.log(`  ${upload?.[0]}`);
  // A folder is packed as a tarball is, so joining with it would show nothing new.
  if (way === "folder") return;
  run(ROOT, "env", `OUTRIGGER_PROJECT=${project}`, "npx", "vitest", "run", "--project=long", "test/install/package");
}

try {
  const chosen = process.argv.slice(2);
  for (const way of chosen.length > 0 ? chosen : Object.keys(WAYS)) check(way);
  rmSync(scratch, { recursive: true, force: true });
} catch (error) {
  console.error(`${(error as Error).message}\nThe files are kept in ${scratch}.`);
  process.exitCode = 1;
}
