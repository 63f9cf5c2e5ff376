# Every service in one container, with its own NATS and Postgres. See docs/deploying.md.
name: fleetlog

x-confined: &confined
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]

services:
  fleetlog:
    <<: *confined
    image: fleetlog:0.1.0
    build: { context: .., dockerfile: deploy/Dockerfile }
    read_only: true
    cap_drop: [ALL]
    tmpfs: [/tmp]
    stop_grace_period: 30s
    # The API is plain HTTP: put TLS in front of it before opening it to others.
    ports: ["127.0.0.1:7420:7420", "127.0.0.1:7421:7421"]
    networks: [default, storage]
    # Any other variable of docs/configuration.md goes in the same file.
    env_file: [{ path: .env, required: false }]
    environment:
      NATS_URL: nats://fleetlog:${NATS_PASSWORD:?set it in deploy/.env}@nats:4222
      FLEETLOG_NATS_MONITOR_URL: http://nats:8222
      DATABASE_URL: postgres://fleetlog:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres/fleetlog
      FLEETLOG_ADMIN_KEY: ${FLEETLOG_ADMIN_KEY:?set it in deploy/.env}
    depends_on: [nats, postgres]
    healthcheck:
      test:
        - CMD
        - node
        - -e
        - fetch("http://127.0.0.1:7420/readyz").then((answer) => process.exit(Number(!answer.ok)))
      interval: 10s
      start_period: 60s

  nats:
    <<: *confined
    image: nats:2.10.29-alpine
    command: [nats-server, --config, /etc/nats/fleetlog.conf]
    read_only: true
    cap_drop: [ALL]
    networks: [storage]
    environment:
      # In quotes, or nats-server would read a password such as 1e5 as a number.
      PASSWORD: '"${NATS_PASSWORD:?set it in deploy/.env}"'
    volumes: ["./nats.conf:/etc/nats/fleetlog.conf:ro", "nats:/data"]

  postgres:
    <<: *confined
    image: postgres:17
    command: [postgres, -c, shared_buffers=256MB, -c, max_wal_size=2GB, -c, jit=off]
    shm_size: 256m
    networks: [storage]
    environment:
      POSTGRES_USER: fleetlog
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]

networks:
  storage: { internal: true }

volumes:
  nats:
  postgres:
