import { useState } from "preact/hooks";
import { ApiError, AUTHORIZATION, request } from "./api.ts";
import { useAction } from "./hooks.ts";
import { tabStore } from "./storage.ts";
import { Field, Problem, TextInput } from "./widgets.tsx";

const base64 = (text: string): string => btoa(String.fromCharCode(...new TextEncoder().encode(text)));

/** Loading the page again stops its queries, and leaves nothing of the user's on it. */
export function signOut(): void {
  tabStore().remove(AUTHORIZATION);
  location.reload();
}

export function SignIn({ onSignedIn }: { onSignedIn: () => void }) {
  const [name, setName] = useState("");
  const [secret, setSecret] = useState("");
  const { isBusy, error, run } = useAction();
  async function signIn(): Promise<void> {
    const authorization = name === "" ? `Bearer ${secret.trim()}` : `Basic ${base64(`${name}:${secret}`)}`;
    const wrong = new Error(
      name === "" ? "That token is wrong. A password needs a name." : "The name or the password is wrong.",
    );
    if (/[^ -~]/.test(authorization)) throw wrong;
    await request("console/setup", { headers: { Authorization: authorization } }).catch((cause: unknown) => {
      throw cause instanceof ApiError && cause.status === 401 ? wrong : cause;
    });
    if (!tabStore().set(AUTHORIZATION, authorization))
      throw new Error("Signing in needs the browser to allow site data.");
    onSignedIn();
  }
  function onSubmit(event: Event): void {
    event.preventDefault();
    run(signIn);
  }
  return (
    <form class="card sign-in" onSubmit={onSubmit}>
      <h1>Sign in to Thaw</h1>
      <Field label="Name">
        <TextInput value={name} onChange={setName} autocomplete="username" placeholder="Empty for a token" />
      </Field>
      <Field label="Password or token">
        <TextInput value={secret} onChange={setSecret} type="password" autocomplete="current-password" />
      </Field>
      <Problem message={error} />
      <button class="primary" aria-disabled={isBusy}>
        Sign in
      </button>
    </form>
  );
}
