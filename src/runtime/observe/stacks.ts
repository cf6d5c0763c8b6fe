import { originalPositionFor, sourceContentFor, type TraceMap, traceSegment } from "@jridgewell/trace-mapping";
import * as z from "zod";
import type { MappedStack } from "../../protocol/evidence.ts";

/** The end of a line of a V8 stack that names a place in a bundled script. */
const FRAME = /^( +at (?:.*\()?)[^\s()]+\.[cm]?js:(\d+):(\d+)(\)?)$/gm;
const MAX_SOURCE_LENGTH = 300;

/** Rewrites the frames of a stack so that they name the sources instead of the bundle. */
export function mapStack(map: TraceMap, stack: string): MappedStack {
  let innermost: MappedStack["source"];
  const isFramework = frameworkTest(map);
  const mapped = stack.replace(FRAME, (frame, start: string, line: string, column: string, end: string) => {
    // V8 counts columns from 1, and source maps from 0.
    const origin = originalPositionFor(map, {
      line: Math.max(1, Number(line)),
      column: Math.max(0, Number(column) - 1),
    });
    if (origin.source === null) return frame;
    // A map's paths lead from the bundler's output folder, which says nothing to a reader.
    const place = `${origin.source.replace(/^(\.\.\/)+/, "")}:${origin.line}:${origin.column + 1}`;
    if (!innermost && !isDependency(origin.source) && !isFramework(origin.source)) {
      const text = sourceContentFor(map, origin.source)?.split("\n")[origin.line - 1];
      innermost = text === undefined ? undefined : { place, text: text.trim().slice(0, MAX_SOURCE_LENGTH) };
    }
    return start + place + end;
  });
  return { stack: mapped, source: innermost };
}

/** In a clone of Outrigger, or with one linked in, its files are not under node_modules. They are found by this one. */
function frameworkTest({ resolvedSources }: TraceMap): (source: string) => boolean {
  const landmark = /runtime\/observe\/stacks\.[jt]s$/;
  const root = resolvedSources.find((source) => landmark.test(source))?.replace(landmark, "");
  if (root === undefined) return () => false;
  return (source) =>
    source.startsWith(root)
      ? !source.startsWith(`${root}controllers/`)
      : source.startsWith(root.replace(/src\/$/, "durable-objects/"));
}

function isDependency(source: string): boolean {
  return source.includes("node_modules/");
}

/**
 * Whether a map can be that of the bundle which made this stack. A bundler starts a mapping at each call, so a frame
 * that lands anywhere else shows that the code has moved.
 */
export function fitsStack(map: TraceMap, stack: string): boolean {
  return [...stack.matchAll(FRAME)].every(
    ([, , line, column]) => traceSegment(map, Number(line) - 1, Number(column) - 1)?.[0] === Number(column) - 1,
  );
}

const SourceMapFile = z.object({
  version: z.literal(3),
  mappings: z.string(),
  names: z.array(z.string()).default([]),
  sources: z.array(z.string()),
  sourcesContent: z.array(z.string().nullable()).optional(),
});

/** A source map without the text of its dependencies, which is most of its size. `undefined` if it is no map. */
export function forUpload(json: string): object | undefined {
  try {
    const map = SourceMapFile.parse(JSON.parse(json));
    return {
      ...map,
      sourcesContent: map.sources.map((source, i) => (isDependency(source) ? null : (map.sourcesContent?.[i] ?? null))),
    };
  } catch {
    return undefined;
  }
}
