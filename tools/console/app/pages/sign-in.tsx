import { useState } from "preact/hooks";
import type { SignInMethods } from "../../../../schemas/console.ts";
import type { CallerView } from "../../../../schemas/keys.ts";
import { call } from "../api.ts";
import { useLoad } from "../loading.ts";
import { useTitle } from "../router.ts";
import { signInWithKey, startOidc } from "../session.ts";
import { reasonOf } from "../states.tsx";

export function SignIn(props: { problem?: string; onSignedIn(caller: CallerView): void }) {
  useTitle("Sign in");
  const [problem = props.problem, setProblem] = useState<string>();
  const fail = (error: unknown) => setProblem(reasonOf(error));
  const methods = useLoad(
    (signal) => call<SignInMethods>({ path: "/console/auth/methods", signal }),
    [],
  );
  const provider = methods.value?.oidc;
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    const form = new FormData(event.target as HTMLFormElement);
    signInWithKey(String(form.get("key")).trim(), form.has("remember")).then(
      props.onSignedIn,
      fail,
    );
  };
  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <h1 class="brand">
          <img src="/console/assets/icon.svg" alt="" />
          Sign in to fleetlog
        </h1>
        {problem && (
          <p class="notice bad" role="alert">
            {problem}
          </p>
        )}
        {provider && (
          <button type="button" class="primary" onClick={() => startOidc().catch(fail)}>
            Sign in with {provider}
          </button>
        )}
        <label class="stacked">
          {provider ? "Or with a key" : "Key"}
          <input name="key" type="password" autocomplete="off" placeholder="flk_…" required />
        </label>
        <label>
          <input name="remember" type="checkbox" /> Keep it in this browser, for other tabs too
        </label>
        <button type="submit" class={provider ? "" : "primary"}>
          Sign in with the key
        </button>
        <p class="muted">
          <code>fleetlog keys create NAME --grant forensics</code> makes a key. Under{" "}
          <code>npm start</code>, the keys are in <code>.fleetlog/dev.json</code>.
        </p>
      </form>
    </main>
  );
}
