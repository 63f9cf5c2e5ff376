/** GitHub's own names are at most 100 characters. The bound keeps subjects and indexes small. */
const maxNameLength = 100;

function nameAt(payload: unknown, ...path: string[]): string | undefined {
  const found = path.reduce(
    (value, key) => (value as Record<string, unknown> | null)?.[key],
    payload,
  );
  return typeof found === "string" && found !== "" ? found.slice(0, maxNameLength) : undefined;
}

/** What a payload is about. Any part may be missing: new kinds of event keep appearing. */
export function factsOf(payload: unknown) {
  const owner =
    nameAt(payload, "repository", "owner", "login") ??
    nameAt(payload, "repository", "full_name")?.split("/")[0] ??
    nameAt(payload, "organization", "login") ??
    nameAt(payload, "installation", "account", "login");
  const repository =
    nameAt(payload, "repository", "name") ??
    nameAt(payload, "repository", "full_name")?.split("/")[1];
  return {
    owner,
    repository,
    action: nameAt(payload, "action"),
    sender: nameAt(payload, "sender", "login"),
  };
}
