// Controllers that declare the same `partOf` form a group, whose name stands for them all.

export interface Part {
  name: string;
  partOf?: string | undefined;
}

/** Whether `--controller WORD` chooses this controller. */
export function answersTo({ name, partOf }: Part, word: string): boolean {
  return word === name || word === partOf;
}

/** The controllers that these words choose, or all if there are none. A word that chooses nothing is an error. */
export function chosenBy<T extends Part>(all: readonly T[], words: readonly string[], advice = ""): T[] {
  const unknown = words.find((word) => !all.some((one) => answersTo(one, word)));
  if (unknown === undefined)
    return all.filter((one) => words.length === 0 || words.some((word) => answersTo(one, word)));
  const names = [...new Set(all.flatMap(({ name, partOf }) => [name, partOf ?? name]))].sort();
  throw new Error(
    `no controller is named "${unknown}"; there are: ${names.join(", ") || "none"}${advice && `. ${advice}`}`,
  );
}

/**
 * The group that a controller counts under in settings, pauses and tables. If a controller has the group's name, the
 * name means that controller there, so this gives `undefined`.
 */
export function wholeOf({ partOf }: Part, all: readonly Part[]): string | undefined {
  return all.some(({ name }) => name === partOf) ? undefined : partOf;
}
