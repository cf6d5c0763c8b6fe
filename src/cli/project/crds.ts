import { Command } from "commander";
import { formatObjects } from "../../files/yaml.ts";
import { crds } from "../../kube/crd.ts";
import { loadModules } from "./load-module.ts";
import { isCustomKind } from "./load-operator.ts";

export function crdsCommand(): Command {
  return new Command("crds")
    .description("print the CRDs of the kinds that TypeScript modules export")
    .argument("<module...>", "files that export kinds made by defineKind")
    .option("--json", "print one JSON List instead of YAML")
    .action(async (paths: string[], { json }: { json?: boolean }) => {
      const kinds = (await loadModules(paths)).flatMap((exports) => Object.values(exports).filter(isCustomKind));
      if (kinds.length === 0)
        throw new Error(`no kind is exported by ${paths.join(", ")}: export what defineKind returns`);
      process.stdout.write(formatObjects(crds(kinds), { json }));
    });
}
