/** The error codes of export and import, each with its HTTP status. */
export const forensicsErrors = {} as const;
