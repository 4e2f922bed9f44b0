# One daemon, with native runs and workspaces: SANDLOT_API_KEY=... docker compose up -d
name: sandlot
services:
  sandlot:
    image: sandlot
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    # What it needs to make sandboxes. Guests get neither.
    cap_add: [SYS_ADMIN]
    security_opt: [apparmor=unconfined]
    environment:
      SANDLOT_API_KEY: ${SANDLOT_API_KEY:-}
      SANDLOT_IMAGE_DIRECTORY: /var/cache/sandlot/images
    ports:
      - 127.0.0.1:7263:7263
      - 127.0.0.1:7264:7264 # Previews.
    volumes:
      - data:/var/lib/sandlot
      - images:/var/cache/sandlot
    stop_grace_period: 40s
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/7263"]
      start_period: 5m
volumes:
  data:
  images:
