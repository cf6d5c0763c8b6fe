// Builds the relay's image without Docker, by carrying out the lines of deploy/Dockerfile in folders.

import { execFile } from "node:child_process";
import { cp, mkdir, readdir, readFile, realpath, stat, symlink } from "node:fs/promises";
import { basename, dirname, join, matchesGlob, relative, resolve } from "node:path";
import { promisify } from "node:util";

async function linesOf(file) {
  const lines = (await readFile(file, "utf8")).replaceAll("\\\n", "").split("\n");
  return lines.map((line) => line.trim()).filter((line) => line && !line.startsWith("#"));
}

/** The last rule of .dockerignore that matches a path, or a folder above it, decides. */
function isInContext(rules, path) {
  const matches = (glob, one) => one !== "." && (matchesGlob(one, glob) || matches(glob, dirname(one)));
  return rules.findLast((rule) => matches(rule.replace(/^!/, ""), path))?.startsWith("!") ?? true;
}

/** Stands in for `npm ci`, which needs a registry: links those installed packages that it would install. */
async function linkPackages(cwd, flags) {
  const { packages } = JSON.parse(await readFile(join(cwd, "package-lock.json"), "utf8"));
  for (const [path, { dev }] of Object.entries(packages)) {
    if (path.lastIndexOf("node_modules/") !== 0 || (dev && flags.includes("--omit=dev"))) continue;
    await mkdir(dirname(join(cwd, path)), { recursive: true });
    await symlink(join(await realpath("."), path), join(cwd, path));
  }
}

/**
 * Gives the last stage: its `base` image, the `files` that it adds, and its `config`. `RUN` uses this machine's
 * programs. An instruction that is not known here is an error.
 */
export async function followDockerfile(directory) {
  const rules = await linesOf(".dockerignore");
  const variables = {};
  const stages = [];
  const within = ({ root, workdir }, path) => join(root, resolve(workdir, path));
  const instructions = {
    ARG(text) {
      const [name, value] = text.split("=");
      variables[name] = value;
    },
    async FROM(text) {
      const [base, , name] = text.replace(/^--platform=\S+ /, "").split(" ");
      const root = join(directory, `${stages.length}`);
      await mkdir(root, { recursive: true });
      stages.push({ base, name, root, workdir: "/", config: {} });
    },
    async WORKDIR(path, stage) {
      stage.workdir = resolve(stage.workdir, path);
      await mkdir(within(stage, "."), { recursive: true });
    },
    async COPY(text, stage) {
      const paths = text.split(" ");
      const from = paths[0].startsWith("--from=") && paths.shift().slice("--from=".length);
      const to = paths.pop();
      const filter = (path) => Boolean(from) || isInContext(rules, path);
      for (const path of paths) {
        if (!filter(path)) throw new Error(`COPY ${path}: .dockerignore leaves it out`);
        const source = from ? join(stages.find(({ name }) => name === from).root, path) : path;
        const intoFolder = (to === "." || to.endsWith("/")) && (await stat(source)).isFile();
        await cp(source, within(stage, intoFolder ? join(to, basename(path)) : to), { recursive: true, filter });
      }
    },
    RUN(text, stage) {
      const cwd = within(stage, ".");
      if (text.startsWith("npm ci")) return linkPackages(cwd, text.split(" "));
      const PATH = `${dirname(process.execPath)}:${process.env.PATH}`;
      return promisify(execFile)("sh", ["-c", text], { cwd, env: { PATH } });
    },
    USER: (User, { config }) => Object.assign(config, { User }),
    ENTRYPOINT: (text, { config }) => Object.assign(config, { Entrypoint: JSON.parse(text) }),
  };
  for (const line of await linesOf("deploy/Dockerfile")) {
    const [, name, text] = /^(\S+) +(.*)$/.exec(line.replace(/\$\{(\w+)\}/g, (_, variable) => variables[variable]));
    if (!instructions[name]) throw new Error(`teach ${import.meta.filename} the instruction ${name}`);
    await instructions[name](text, stages.at(-1));
  }

  const { base, root, config } = stages.at(-1);
  const files = {};
  for (const entry of await readdir(root, { recursive: true, withFileTypes: true })) {
    const path = join(entry.parentPath, entry.name);
    if (entry.isFile()) files[relative(root, path)] = await readFile(path);
  }
  return { base, files, config };
}
