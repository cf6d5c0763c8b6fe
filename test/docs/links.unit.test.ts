import { existsSync, globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

const ROOT = join(import.meta.dirname, "../..");
const pages = globSync(["*.md", "docs/*.md"], { cwd: ROOT }).sort();
const besideCode = globSync("{src,scripts,bench}/**/README.md", { cwd: ROOT });
const prose = (page) => readFileSync(join(ROOT, page), "utf8").replace(/^ *```[\s\S]*?^ *```/gm, "");

/** The anchors that GitHub gives to a page's headings. */
const anchorsOf = (page) =>
  [...prose(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

const linksOf = (page) =>
  [...prose(page).matchAll(/\]\((?!\w+:)([^)#\s]*)(?:#([^)\s]+))?\)/g)].map(([, path, anchor]) => ({
    page,
    target: path ? join(dirname(page), path) : page,
    anchor,
  }));
const links = [...pages, ...besideCode].flatMap(linksOf);

test("every link in the manual leads to a file, and to a heading in it", () => {
  expect(links.length).toBeGreaterThan(100);
  const leadsNowhere = ({ target, anchor }) =>
    !existsSync(join(ROOT, target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  expect(links.filter(leadsNowhere)).toEqual([]);
});

test("the README links every page", () => {
  const linked = linksOf("README.md").map(({ target }) => target);
  expect(pages.filter((page) => page !== "README.md" && !linked.includes(page))).toEqual([]);
});

test("the manual links only to files that the installed package has", () => {
  const { files } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  const shipped = (target) => ["README.md", ...files].some((path) => `${target}/`.startsWith(`${path}/`));
  const forUsers = links.filter(({ page }) => page.startsWith("docs/"));
  expect(forUsers.filter(({ target }) => !shipped(target))).toEqual([]);
});
