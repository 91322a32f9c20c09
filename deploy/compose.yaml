# GITHUB_TOKEN=… docker compose -f deploy/compose.yaml up
services:
  bot:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    environment:
      GITHUB_TOKEN: ${GITHUB_TOKEN:?set GITHUB_TOKEN}
    configs:
      - source: config
        target: /etc/mlir-recheck/config.toml
    volumes:
      - data:/var/lib/mlir-recheck
    ports:
      - 127.0.0.1:8080:8080
    cap_drop: [ALL]
    # Docker's defaults forbid user namespaces and a fresh /proc, and bubblewrap needs both.
    # The container is then a package, not a wall: the sandbox is the wall.
    security_opt:
      - no-new-privileges:true
      - seccomp=unconfined
      - apparmor=unconfined
      - systempaths=unconfined

configs:
  config:
    content: |
      data_dir = "/var/lib/mlir-recheck"
      [github]
      [mailing_list]
      [links]
      [[channel]]
      kind = "github-release"
      [dashboard]
      listen = "0.0.0.0:8080"

volumes:
  data:
