/** The error codes of suggestions, each with its HTTP status. */
export const gitopsErrors = {
  PULL_REQUEST_CLOSED: 409,
  EDIT_MISMATCH: 422,
  NOTHING_TO_SUBMIT: 422,
} as const;
