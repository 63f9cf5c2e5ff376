/** The error codes of fleet audits, each with its HTTP status. */
export const auditErrors = {
  RUN_IN_FLIGHT: 409,
  NO_RUN_IN_FLIGHT: 409,
  INVALID_FINDINGS: 422,
  NOT_PROMOTABLE: 422,
  BROKER_UNAVAILABLE: 503,
} as const;
