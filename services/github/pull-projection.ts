import type { Projector } from "../../streams/index.ts";

export const projectPullRequests: Projector = () => [];
