export const serviceNames = [
  "records",
  "github",
  "watcher",
  "gateway",
  "broker",
  "minter",
  "gitops",
  "audit",
  "agent",
  "usage",
  "projector",
  "forensics",
] as const;
export type ServiceName = (typeof serviceNames)[number];
