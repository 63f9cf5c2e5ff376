import { z } from "zod";

const Port = z.coerce.number().int().min(0).max(65_535);

export const ServerVariables = z.object({
  FLEETLOG_HOST: z.string().default("127.0.0.1").describe("The address of both listeners."),
  FLEETLOG_PORT: Port.default(7420).describe("The API's port. 0 picks a free one."),
  FLEETLOG_METRICS_PORT: Port.optional().describe(
    "The port of `/metrics`: 7421, or a free one when only the API's port is changed.",
  ),
  FLEETLOG_PUBLIC_URL: z.url().optional().describe("Where users reach the API, for links."),
  FLEETLOG_SERVICE_URL: z
    .string()
    .refine(
      (text) => /^https?:$/.test(URL.parse(text.replaceAll("{service}", "a"))?.protocol ?? ""),
      "expected a URL such as http://fleetlog-{service}:7420",
    )
    .optional()
    .describe(
      "Where the services that this process does not host are, such as " +
        "`http://fleetlog-{service}:7420`. Their requests and MCP tools are forwarded there.",
    ),
  FLEETLOG_ADMIN_KEY: z
    .string()
    .regex(/^\S*$/, "must have no spaces or line breaks")
    .min(24, "must be at least 24 characters")
    .optional()
    .describe("A token of 24 characters or more, with every grant.")
    .meta({ secret: true }),
  FLEETLOG_OBSERVE_ONLY: z
    .stringbool("expected true or false")
    .default(false)
    .describe("Record everything, and act on nothing."),
  FLEETLOG_LOG_LEVEL: z
    .enum(["debug", "info", "warn", "error", "silent"])
    .default("info")
    .describe("Logs are JSON lines on standard output."),
  GITHUB_WEBHOOK_SECRET: z
    .string()
    .optional()
    .describe("What GitHub signs its webhooks with.")
    .meta({ secret: true }),
});

export const KubernetesVariables = z.object({
  FLEETLOG_KUBECONFIG: z
    .string()
    .optional()
    .describe("A kubeconfig file, or `in-cluster`. Without it, Kubernetes is never contacted."),
  FLEETLOG_CLUSTERS: z
    .string()
    .optional()
    .describe(
      "The clusters of the fleet, with commas: `in-cluster`, a kubeconfig, `KUBECONFIG#CONTEXT` " +
        "or a folder of kubeconfigs. Default: those of `kubeconfig`.",
    ),
  FLEETLOG_CLUSTER_NAME: z
    .string()
    .max(120)
    .default("in-cluster")
    .describe("The name of the cluster that fleetlog runs in."),
  FLEETLOG_AUDIENCE: z
    .string()
    .default("fleetlog")
    .describe("The audience that callers' Kubernetes tokens must have."),
  FLEETLOG_USER_AUDIENCE: z
    .string()
    .optional()
    .describe("Another audience, accepted for people only."),
  FLEETLOG_CLASS_NAMESPACE: z
    .string()
    .optional()
    .describe("The only namespace whose `SharedContext` resources are applied."),
  FLEETLOG_TRIAGE: z.string().optional().describe("A file of triage settings."),
});
