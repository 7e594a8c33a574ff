# One provider behind every contract. X-Intent and X-Ref tell the audit whose each request and effect is.
database: "<.Database>"
nats: {url: "<.NATS>", streams: {replicas: 3}}
listen: "<.Listen>"
agents:
<- range .Agents>
  <.>: {token: "loopback-token-of-<.>", tools: ["*"]}
<- end>
tools:
<- range $name, $tool := .Tools>
  <$name>:
    timeout: <$.Timeout>
    http: {url: "<$.Provider>/<$name>", headers: {X-Ref: "{{ key }}", X-Intent: "{{ intent.id }}"}}
    retry: {attempts: <.Attempts>, initial: 100ms, max: 500ms, after_lookup: <.AfterLookup>}
    breaker: {probe: 200ms}
    owner: {role: finance}
    undo: {tool: key, args: {order: "{{ args.order }}-undo", amount: "{{ args.amount }}"}, automatic_when: "true"}
  <- if .Key>
    idempotency: {header: Idempotency-Key, retention: <$.Retention>}
  <- end>
  <- if .Lookup>
    lookup:
      http: {url: "<$.Provider>/records?key={{ key }}"}
      found: size(response.body.data) > 0
      absent: "!response.body.has_more"
      result: response.body.data[0]
      every: 200ms
      escalate_after: 3s
  <- end>
  <- if .Settles>
      settles_within: <$.Settles>
  <- end>
  <- if eq $name "ordered">
    limits: {concurrency: 32, rate: 1000/s}
    order_by: args.line
  <- end>
<- end>
