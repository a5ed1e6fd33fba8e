import { useState } from "preact/hooks";
import { Problem } from "./parts/basics.tsx";
import { Shell } from "./parts/shell.tsx";

export function SignIn({ why, signIn }: { why: string | undefined; signIn: (token: string) => Promise<void> }) {
  const [token, setToken] = useState("");

  function submit(event: Event) {
    event.preventDefault();
    void signIn(token);
  }

  return (
    <Shell page="sign-in" title="Sign in">
      <section class="card welcome">
        <h1>Sign in</h1>
        <Problem text={why} />
        <p>Run this where upkeep runs. It opens a link that signs this browser in.</p>
        <pre class="command">upkeep dashboard</pre>
        <p class="muted small">
          For the page of an <code>upkeep serve</code>, add <code>--url {location.origin + location.pathname}</code>
        </p>
        <form onSubmit={submit}>
          <label for="token">Or paste a token</label>
          <div class="inline">
            <input
              id="token"
              type="password"
              autocomplete="off"
              required
              value={token}
              onInput={(event) => setToken(event.currentTarget.value)}
            />
            <button type="submit" class="primary">
              Sign in
            </button>
          </div>
          <p class="muted small">It is kept only in this tab. A monitor token is read-only.</p>
        </form>
      </section>
    </Shell>
  );
}
