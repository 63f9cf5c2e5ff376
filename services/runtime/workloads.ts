/** Kubernetes generates names from these, so that they spell nothing. */
const generated = "[bcdfghjklmnpqrstvwxz2456789]";
const templateHash = `(?:${generated}{6,10}|(?=[a-z]*\\d)[0-9a-z]{8,10})`;

const podSuffixes = [
  // Of a Deployment or CronJob; a DaemonSet or Job; a StatefulSet.
  new RegExp(`-${templateHash}-[0-9a-z]{5}$`),
  new RegExp(`-${generated}{5}$`),
  /-\d{1,5}$/,
];
/** A long name is cut to 58 characters, wherever that falls, and then gets its five. */
const cutSuffix = new RegExp(`(?:-${generated}{0,10})?${generated}{5}$`);

const suffixes: Record<string, RegExp[]> = {
  Pod: podSuffixes,
  ReplicaSet: [new RegExp(`-${templateHash}$`)],
  Job: [/-\d{8,}$/],
};

/**
 * The workload that an object belongs to, from its name. An Event does not name the owner, and the
 * pod may be gone by the time that one could ask.
 */
export function workloadOf(kind: string, name: string): string | undefined {
  if (kind === "Node" || name === "") return undefined;
  const patterns = Object.hasOwn(suffixes, kind) ? (suffixes[kind] ?? []) : [];
  const wasCut = kind === "Pod" && name.length === 63;
  const suffix = [...patterns, ...(wasCut ? [cutSuffix] : [])].find((pattern) =>
    pattern.test(name),
  );
  return (suffix && name.replace(suffix, "")) || name;
}
