import type { Runtime } from "../../runtime/service.ts";

export function consoleRoutes({ http }: Runtime): void {
  const route = { config: { access: "public" }, schema: { hide: true } } as const;
  http.get("/console/", route, (_request, reply) => reply.redirect("/console"));
}
