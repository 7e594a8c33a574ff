# PostgreSQL, NATS, and as many executors as you ask for:
#
#   docker compose up --build --scale executor=3
#   docker compose port --index 1 executor 8470    # where the first one listens
#
# The default secrets are for trying it out, and ports open on loopback only.
# Set your own in .env, and declare your tools in deploy/compose/semel.yaml.
name: semel

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: semel
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-try-out-database}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=semel]
      interval: 2s
      retries: 30
    restart: unless-stopped

  nats:
    image: nats:2-alpine
    command: [--config, /etc/nats/semel.conf]
    ports:
      - 127.0.0.1:4222:4222
    volumes:
      - ./deploy/compose/nats.conf:/etc/nats/semel.conf:ro
      - nats:/data
    restart: unless-stopped

  executor:
    build: .
    environment:
      DATABASE_URL: postgres://semel@postgres:5432/semel?sslmode=disable
      PGPASSWORD: ${POSTGRES_PASSWORD:-try-out-database} # not in the URL, where a / or a # would need escaping
      NATS_URL: nats://nats:4222
      AGENT_TOKEN: ${AGENT_TOKEN:-try-out-agent-token}
      OPERATOR_TOKEN: ${OPERATOR_TOKEN:-try-out-operator-token}
      PROVIDER_URL: ${PROVIDER_URL:-http://host.docker.internal:9000}
    extra_hosts:
      - host.docker.internal:host-gateway
    ports:
      - 127.0.0.1::8470 # a free port for each, so that they scale
    volumes:
      - ./deploy/compose/semel.yaml:/etc/semel/semel.yaml:ro
    depends_on:
      postgres: {condition: service_healthy}
      nats: {condition: service_started}
    stop_grace_period: 70s # the longest timeout, and 40 s to record the outcomes
    restart: unless-stopped

volumes:
  postgres:
  nats:
