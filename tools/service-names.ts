export const serviceNames = ["records", "github", "watcher", "projector", "forensics"] as const;
export type ServiceName = (typeof serviceNames)[number];
