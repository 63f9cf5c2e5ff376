/** The error codes of masks, export and import, each with its HTTP status. */
export const forensicsErrors = {
  INVALID_EXPORT: 400,
  NOT_EMPTY: 409,
  NOT_MASKABLE: 422,
} as const;
