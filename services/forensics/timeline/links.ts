import type { LoggedEvent } from "../../../schemas/envelope.ts";
import { after } from "../../../schemas/time.ts";
import type { Link } from "../../../schemas/timeline.ts";
import type { ForensicsVariables, Placeholder } from "../../../schemas/variables/forensics.ts";

const aroundMs = 5 * 60_000;

const podLogs = encodeURIComponent(
  'resource.type="k8s_container"\nresource.labels.namespace_name="{namespace}"\n' +
    'resource.labels.pod_name:"{workload}"',
).replace(/%7B(\w+)%7D/g, "{$1}");

const cloudConsole = {
  logs: `https://console.cloud.google.com/logs/query;query=${podLogs};cursorTimestamp={time};startTime={from};endTime={to}?project={project}`,
  trace: "https://console.cloud.google.com/traces/list?tid={trace}&project={project}",
};

export type Linker = (event: LoggedEvent) => Link[];

/** A template gives a link for the events that have everything that it names. */
export function linkerOf(variables: ForensicsVariables): Linker {
  const project = variables.GOOGLE_CLOUD_PROJECT;
  const templates = [
    { label: "Logs", template: variables.FLEETLOG_LOGS_LINK ?? (project && cloudConsole.logs) },
    { label: "Trace", template: variables.FLEETLOG_TRACE_LINK ?? (project && cloudConsole.trace) },
  ];
  return (event) =>
    templates.flatMap(({ label, template }) => {
      const url = template && filled(template, valuesOf(event, project));
      return url ? [{ label, url }] : [];
    });
}

type Values = Record<Placeholder, string | undefined>;

function valuesOf(event: LoggedEvent, project: string | undefined): Values {
  const { id, record, cluster, namespace, workload, time } = event;
  const [from, to] = [after(time, -aroundMs), after(time, aroundMs)];
  const trace = event.traceparent?.split("-")[1];
  return { project, id, record, cluster, namespace, workload, trace, time, from, to };
}

function filled(template: string, values: Values): string | undefined {
  let complete = true;
  const url = template.replace(/\{(\w+)\}/g, (_, name: Placeholder) => {
    const value = values[name] ?? "";
    // It may land inside a quoted string of a query language, which encoding would not protect.
    complete &&= /^[\w.:/@+=-]+$/.test(value);
    return complete ? encodeURIComponent(value) : "";
  });
  return complete ? url : undefined;
}
