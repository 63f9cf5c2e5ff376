export const serviceNames = ["records", "github", "projector", "forensics"] as const;
export type ServiceName = (typeof serviceNames)[number];
