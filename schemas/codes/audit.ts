/** The error codes of fleet audits, each with its HTTP status. */
export const auditErrors = {} as const;
