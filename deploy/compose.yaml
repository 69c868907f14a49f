# One server, whose sandboxes are containers beside it, so that restarting the server ends no run.
#   export POSTGRES_PASSWORD=$(openssl rand -hex 24) DOCKER_GROUP=$(stat -c %g /var/run/docker.sock)
#   docker compose --file deploy/compose.yaml up --build
name: useagent

services:
  server:
    image: useagent-server
    build:
      context: ..
      dockerfile_inline: |
        FROM sandbox
        COPY --from=docker:28-cli /usr/local/bin/docker /usr/local/bin/
      additional_contexts:
        sandbox: service:sandbox
    restart: unless-stopped
    stop_grace_period: 20s
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      DATABASE_URL: postgresql://useagent:${POSTGRES_PASSWORD:?}@postgres/useagent
      REQUIRE_SINGLE_BACKEND: "true"
      USEAGENT_PUBLIC_URL: ${USEAGENT_PUBLIC_URL:-http://localhost:8000}
      USEAGENT_PROVIDER: container
      USEAGENT_CONTAINER_NETWORK: useagent-keepers
      USEAGENT_KEEPER_URL: http://server:8000
      USEAGENT_SANDBOX_ENGINES: useagent-engines
    ports:
      - 127.0.0.1:8000:8000
    networks: [database, keepers]
    # The socket is root on the host. Only the server has it, and no sandbox does.
    group_add: ["${DOCKER_GROUP:-0}"]
    volumes:
      - /var/run/docker.sock:/var/run/docker.sock
      - data:/data
      - engines:/engines
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8000/readyz"]

  # Only builds the image.
  sandbox:
    image: useagent
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    scale: 0

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: useagent
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    networks: [database]
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=useagent]
      interval: 2s
      retries: 30

networks:
  database:
    internal: true
  keepers:
    name: useagent-keepers

volumes:
  data:
  postgres:
  engines:
    name: useagent-engines
