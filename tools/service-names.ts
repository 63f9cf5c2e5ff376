export const serviceNames = [
  "records",
  "github",
  "watcher",
  "gateway",
  "projector",
  "forensics",
] as const;
export type ServiceName = (typeof serviceNames)[number];
