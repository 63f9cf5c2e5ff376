import { projectFindings } from "../services/audit/projection.ts";
import { projectTasks } from "../services/gateway/projection.ts";
import { projectGithub } from "../services/github/projection.ts";
import { projectPullRequests } from "../services/github/pull-projection.ts";
import { projectRecords } from "../services/records/projection.ts";
import { projectUsage } from "../services/usage/projection.ts";
import { projectTriage } from "../services/watcher/projection.ts";

/** Every service's projection. The projector's thread loads this module. */
export const projectors = [
  projectRecords,
  projectGithub,
  projectTriage,
  projectTasks,
  projectPullRequests,
  projectFindings,
  projectUsage,
];
