import { render } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import type { CallerView } from "../../../schemas/keys.ts";
import { forgetToken, onSignInElsewhere, session } from "./api.ts";
import { SignIn } from "./pages/sign-in.tsx";
import { Caller, resume, signOut, ticketInAddress } from "./session.ts";
import { Shell } from "./shell.tsx";
import { reasonOf } from "./states.tsx";
import { applyTheme } from "./theme.ts";

interface State {
  caller?: CallerView;
  /** Why nobody is signed in. */
  problem?: string;
}

function App(initial: State) {
  const [{ caller, problem }, setState] = useState(initial);
  useLayoutEffect(() => {
    const listening = new AbortController();
    const ended = () => setState({ problem: "Your session has ended. Sign in again." });
    session.addEventListener("ended", ended, listening);
    return () => listening.abort();
  }, []);
  const leave = () =>
    signOut().then(
      () => setState({}),
      (error) => setState({ problem: `Signed out of this browser only: ${reasonOf(error)}` }),
    );
  if (!caller) return <SignIn problem={problem} onSignedIn={(caller) => setState({ caller })} />;
  return (
    <Caller.Provider value={caller}>
      <Shell onSignOut={leave} />
    </Caller.Provider>
  );
}

applyTheme();
onSignInElsewhere(() => location.reload());
session.addEventListener("ended", forgetToken);
// Pasting a link into a tab that is already at its path loads nothing by itself.
addEventListener("hashchange", () => ticketInAddress() && location.reload());
const initial = await resume().then(
  (caller) => ({ caller }),
  (error) => ({ problem: reasonOf(error) }),
);
render(<App {...initial} />, document.body);
