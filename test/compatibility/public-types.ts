import { join, relative } from "node:path";
import { SyntaxKind } from "typescript/ast";
import { API, ModuleKind, SymbolFlags } from "typescript/sync";

/** Kubernetes' and upstream's own types, and the protocol, which has a record of its own. */
const RECORDED_ELSEWHERE = /api-types|controllers\/.*\/kinds?\.d|protocol\//;

/**
 * Describes the built package in `directory`: the names that each entry point exports, and then, sorted by name, the
 * declarations of those names and of every type that they mention. No path of a file appears, so moving a
 * declaration to another file changes nothing.
 */
export function describePublicTypes(directory, entryPoints) {
  const api = new API({ cwd: directory });
  try {
    const entries = Object.entries(entryPoints).map(([name, path]) => [name, join(directory, path)]);
    const program = api.createProgram(
      entries.map(([, file]) => file),
      { module: ModuleKind.NodeNext, noLib: true, types: [] },
    );
    const { checker } = program.getProject();
    const original = (symbol) => (symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol);
    const reached = new Set();

    const lines = entries.flatMap(([name, file]) => {
      const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)));
      for (const symbol of exported) reached.add(original(symbol));
      const names = exported.map((symbol) => exportedName(symbol, original(symbol)));
      return [`# exports of ${name}`, ...names.sort(), ""];
    });

    const declarations = [];
    // The loop also visits the symbols that it adds.
    for (const symbol of reached) {
      const statements = symbol.declarations
        .filter(({ path }) => isRecordedHere(relative(directory, path)))
        .map((handle) => statementOf(handle.resolve(program.getProject())))
        .filter(Boolean);
      if (statements.length === 0) continue;
      for (const mentioned of checker.getSymbolAtLocation(statements.flatMap(identifiersIn))) {
        if (mentioned) reached.add(original(mentioned));
      }
      declarations.push({ name: symbol.name, text: statements.map(withoutCommentsAndPaths).join("\n") });
    }
    declarations.sort((a, b) => a.name.localeCompare(b.name, "en") || a.text.localeCompare(b.text, "en"));
    return [...lines, "# declarations", ...declarations.map(({ text }) => text), ""];
  } finally {
    api.close();
  }
}

function exportedName(symbol, original) {
  const name = symbol.name === original.name ? symbol.name : `${original.name} as ${symbol.name}`;
  const typeOnly = symbol.declarations.some((handle) => {
    const node = handle.resolve();
    return node.isTypeOnly || node.parent?.parent?.isTypeOnly;
  });
  return typeOnly || !(original.flags & SymbolFlags.Value) ? `type ${name}` : name;
}

const isRecordedHere = (path) => path.startsWith("dist/") && !RECORDED_ELSEWHERE.test(path);

/** The statement of a declaration at the top of a file. A member or a parameter has none of its own. */
function statementOf(declaration) {
  const node = declaration.kind === SyntaxKind.VariableDeclaration ? declaration.parent.parent : declaration;
  return node.parent?.kind === SyntaxKind.SourceFile ? node : undefined;
}

function identifiersIn(node) {
  return node.kind === SyntaxKind.Identifier ? [node] : [...node.childrenIter()].flatMap(identifiersIn);
}

function withoutCommentsAndPaths(statement) {
  return statement
    .getText()
    .replace(/^ *\/\*\*[\s\S]*?\*\/\n/gm, "")
    .replace(/import\("\.[^"]*"\)\./g, "")
    .replace(/^(export )?(declare )?/, "");
}
