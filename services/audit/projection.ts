import type { Projector } from "../../streams/index.ts";

export const projectFindings: Projector = () => [];
