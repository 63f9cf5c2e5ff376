/** The error codes of suggestions, each with its HTTP status. */
export const gitopsErrors = {} as const;
