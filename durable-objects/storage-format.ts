/** The `version` of a stored row. Raise it only with a migration: every later release opens what an earlier one stored. */
export const STORAGE_FORMAT = 1;
