/** Thrown by a route, to answer with an error. */
export class Failure extends Error {
  constructor(status, message, errors?, headers?) {
    super(message);
    const documentation_url = "https://docs.github.com/rest";
    this.answer = [status, { message, errors, documentation_url, status: `${status}` }, headers];
  }
}

export function found(value) {
  if (!value) throw new Failure(404, "Not Found");
  return value;
}

export function invalid(resource, code, rest) {
  return new Failure(422, "Validation Failed", [{ resource, code, ...rest }]);
}

/** GitHub counts code points. */
export function checkText(resource, text, required = []) {
  for (const field of required) {
    if (!text[field]?.trim()) throw invalid(resource, "missing_field", { field });
  }
  for (const [field, most] of Object.entries({ title: 256, body: 65_536 })) {
    if ([...(text[field] ?? "")].length <= most) continue;
    const message = `${field} is too long (maximum is ${most} characters)`;
    throw invalid(resource, "custom", { field, message });
  }
}

export function paged({ url }, items, shape) {
  const size = Math.min(Number(url.searchParams.get("per_page") ?? 30), 100);
  const page = Number(url.searchParams.get("page") ?? 1);
  const last = Math.ceil(items.length / size);
  const link = (number, rel) => {
    const target = new URL(url);
    target.searchParams.set("page", number);
    return `<${target}>; rel="${rel}"`;
  };
  const links = [
    ...(page > 1 ? [link(page - 1, "prev")] : []),
    ...(page < last ? [link(page + 1, "next"), link(last, "last")] : []),
  ];
  const headers = links.length > 0 ? { link: links.join(", ") } : {};
  return [200, items.slice((page - 1) * size, page * size).map(shape), headers];
}

/** Applies `since`, `sort` and `direction`. */
export function ordered({ since, sort = "created", direction }, items, usualDirection) {
  const sorted = items
    .filter((item) => !since || Date.parse(item.updated_at) >= Date.parse(since))
    .sort((a, b) => a[`${sort}_at`].localeCompare(b[`${sort}_at`]) || a.id - b.id);
  return (direction ?? usualDirection) === "desc" ? sorted.reverse() : sorted;
}
