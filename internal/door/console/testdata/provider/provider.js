// Serves an OpenID provider on loopback, and prints its issuer. The argument is the one client's redirect URI.
// It ends when its standard input does.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

const server = createServer();
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
const issuer = `http://127.0.0.1:${server.address().port}`;

const accounts = new Map();
const issued = [];
const provider = new Provider(issuer, {
  clients: [{ client_id: "semel", client_secret: "client-secret-0123456789", redirect_uris: [process.argv[2]] }],
  claims: { email: ["email", "email_verified"], profile: ["preferred_username"], groups: ["groups"] },
  pkce: { required: () => true },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => accounts.get(sub) }),
});
provider.use(async (context, next) => {
  await next();
  if (context.path === "/token") issued.push(context.oidc.params?.code, context.body.access_token, context.body.id_token);
});

// The sign-in page takes a person's claims in place of a password.
async function signIn(request, response) {
  if (request.method === "GET") {
    response.setHeader("Content-Type", "text/html");
    response.end(`<main>Provider<form method="post" action="${request.url}"><input name="claims"><button>Continue</button></form></main>`);
    return;
  }
  const claims = JSON.parse(new URLSearchParams(await text(request)).get("claims"));
  if (!claims.sub) return provider.interactionFinished(request, response, { error: "access_denied" });
  accounts.set(claims.sub, claims);
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId: claims.sub, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  await provider.interactionFinished(request, response, { login: { accountId: claims.sub }, consent: { grantId: await grant.save() } });
}

const serveProtocol = provider.callback();
server.on("request", (request, response) => {
  if (request.url.startsWith("/interaction/")) return signIn(request, response);
  if (request.url === "/issued") return response.end(JSON.stringify(issued.filter(Boolean)));
  return serveProtocol(request, response);
});
process.stdin.on("end", () => process.exit()).resume();
console.log(issuer);
