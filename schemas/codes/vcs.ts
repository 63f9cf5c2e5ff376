/** The error codes of the version-control verbs, each with its HTTP status. */
export const vcsErrors = {} as const;
