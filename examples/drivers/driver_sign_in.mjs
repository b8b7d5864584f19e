// Stands in for the user's browser when a client signs in. docs/drivers.md has what a driver does about OAuth.
import { randomUUID } from "node:crypto";

// Nothing listens there: `approve` returns the redirect, and does not follow it.
export const REDIRECT_URI = "http://127.0.0.1:8090/callback";

/** Visit the authorization page, and return the query that it redirects with. It must be on the server's origin. */
export async function approve(authorizationUrl, serverUrl) {
  const { origin } = new URL(authorizationUrl);
  if (origin !== new URL(serverUrl).origin) {
    throw new Error(`the authorization page is not the simulator's, but at ${origin}`);
  }
  const response = await fetch(authorizationUrl, { redirect: "manual" });
  await response.arrayBuffer();
  const location = response.headers.get("Location");
  if (!location) throw new Error(`the authorization page did not redirect: HTTP ${response.status}`);
  return new URL(location).searchParams;
}

/** Return the callback's code, for a client that cannot be told of a refusal. */
export function grantedCode(query) {
  if (!query.has("code")) throw new Error(`the authorization was refused: ${query.get("error") ?? "no code came"}`);
  return query.get("code");
}

let saved = {};

/**
 * The application's half of signing in, for a client that takes an `OAuthClientProvider`.
 *
 * Such a client sends the user to the browser and throws `UnauthorizedError`. The application then gives the callback's
 * query to `finish`, and repeats what it was doing. Return the provider, and `signedIn(actions)`, whose actions do so.
 */
export function signingIn({ url, auth }, UnauthorizedError, finish) {
  if (!auth) return { authProvider: undefined, signedIn: (actions) => actions };
  if (saved.store !== auth.store) saved = { store: auth.store };
  let lastState, latestSignIn;

  async function signIn(authorizationUrl) {
    lastState = authorizationUrl.searchParams.get("state");
    const query = await approve(authorizationUrl, url);
    // These clients leave this check to the application.
    if (query.get("state") !== lastState) throw new Error("the callback's state is not that of the latest sign-in");
    await finish(query);
  }

  // A provider holds one verifier, so of several sign-ins at once only the last can succeed.
  async function untilUserIsDone() {
    for (let awaited; awaited !== latestSignIn; ) await Promise.allSettled([(awaited = latestSignIn)]);
    await latestSignIn;
  }

  const repeatedOnce = (perform) => async (action) => {
    try {
      return await perform(action);
    } catch (error) {
      // The AI SDK wraps the error of a request.
      if (!latestSignIn || ![error, error?.cause].some((each) => each instanceof UnauthorizedError)) throw error;
      await untilUserIsDone();
      return perform(action);
    }
  };

  return {
    authProvider: {
      ...storage(saved, auth.client_id),
      redirectUrl: REDIRECT_URI,
      clientMetadataUrl: auth.client_metadata_url ?? undefined,
      clientMetadata: {
        client_name: "driver",
        redirect_uris: [REDIRECT_URI],
        grant_types: ["authorization_code", "refresh_token"],
        response_types: ["code"],
        token_endpoint_auth_method: "none",
      },
      state: () => randomUUID(),
      redirectToAuthorization: (authorizationUrl) => void (latestSignIn = signIn(authorizationUrl)).catch(console.error),
    },
    signedIn: (actions) => Object.fromEntries(Object.entries(actions).map(([name, each]) => [name, repeatedOnce(each)])),
  };
}

function storage(kept, clientId) {
  return {
    clientInformation: () => kept.client ?? (clientId ? { client_id: clientId } : undefined),
    saveClientInformation: (client) => void (kept.client = client),
    isClientInformationDynamicallyRegistered: () => !clientId,
    tokens: () => kept.tokens,
    // What was discovered need only outlast the redirect. Kept longer, it would hide a move to another issuer.
    saveTokens: (tokens) => void Object.assign(kept, { tokens, discovery: undefined }),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: (discovery) => void (kept.discovery = discovery),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
    invalidateCredentials(what, refused) {
      // The AI SDK says which tokens were refused, so that newer ones are kept.
      if (refused && refused.tokens.refresh_token !== kept.tokens?.refresh_token) return;
      for (const name of what === "all" ? ["client", "tokens", "verifier", "discovery"] : [what]) delete kept[name];
    },
  };
}
