# Every section that a configuration can have. This file must stay valid, so only add to it.
# Its tools are never called. Their requests' digests are in derived.txt.
database: {url: "postgres://db.example/semel"}
nats: {url: "tls://nats.example", tls: {}, streams: {replicas: 3}}
prune: {payloads: 30d}
witness: {keep: 72h}
mcp: {wait: 4s}
agents: {NAME: {token: agent-token-0123456789, tools: ["*"]}}
workers: {NAME: {token: worker-token-0123456789, tools: [WORKER]}}
operators: {NAME: {token: operator-token-0123456789, roles: [admin], sso: false}}
public_url: https://semel.example
sso: {issuer: "https://id.example", client_id: semel, client_secret: a-secret, groups: {NAME: {roles: [admin], tools: [HTTP]}}}
notify:
  - {events: [semel.case.opened], role: admin, webhook: {url: "https://hooks.example/", secret: a-secret}}
  - {events: ["semel.intent.*"], agent: NAME, slack: "https://hooks.example/path"}
budgets: {NAME: {tools: [HTTP], sum: args.amount, per: intent.agent, max: 100000, window: 24h, over: hold}}
tools:
  HTTP:
    http:
      url: "https://pay.example/v1/{{ args.order }}?mode=live"
      headers: {X-Ref: "{{ key }}", X-Version: "1"}
      auth: {basic: {user: semel, password: a-password}}
      tls: {}
    idempotency: {header: Idempotency-Key, retention: 24h}
    classify: [{when: response.status == 402, verdict: semantic, conclusive: true}]
    lookup: {http: {url: "https://pay.example/v1"}, found: "true"}
    retry: {attempts: 4}
    approval: {when: args.amount > 100, approvers: 1, amend: [amount]}
    owner: {role: admin}
    same_effect: {key: args.order, scope: run, repeat: approval, ignore: [note]}
    undo: {tool: FORM}
    limits: {rate: 50/s}
    breaker: {after: 20}
  FORM:
    account: main
    effect: idempotent
    http:
      method: PUT
      url: "https://pay.example:8443/"
      headers: {X-Ref: "{{ key }}", X-Version: "1"}
      encoding: form
      body: {z: "{{ args.order }}", a: {all: "{{ args }}"}}
  OAUTH2:
    http:
      url: http://pay.example
      body: {z: "{{ args.amount }}", a: ["{{ args }}", "<{{ args.order }}>"]}
      auth: {oauth2: {token_url: "https://id.example/token", client_id: semel, client_secret: a-secret, scopes: [b, a], params: {audience: pay}}}
  SQL:
    sql: {query: SELECT 1}
  SQL_ELSEWHERE:
    sql: {database: {url: "postgres://app@db.example:5432/app"}, query: SELECT 1, isolation: serializable}
  SMTP:
    smtp: {url: "smtp://mail.example:587", user: semel, password: a-password, from: Help <help@example.com>, to: a@example.com, subject: "{{ args.order }}", text: Done.}
  MCP:
    mcp: {url: "https://mcp.example/", headers: {X-Version: "1"}, tool: create}
    lookup: {mcp: {tool: find}, found: "true"}
  MCP_PROGRAM:
    mcp: {command: [server, --stdio], env: {MODE: live}, tool: create, arguments: {ref: "{{ key }}"}}
  MCP_KEYED:
    mcp: {url: "https://mcp.example/", tool: create}
    idempotency: {field: request_id, retention: 24h}
  KEY_IN_BODY:
    http: {url: "https://pay.example/"}
    idempotency: {field: request_id, retention: 24h}
    webhook: {verify: {hmac: a-secret, header: X-Signature}, key: event.body.key, found: "true"}
  WORKER:
    worker: NAME
