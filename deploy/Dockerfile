# From the root of a checkout: docker build -f deploy/Dockerfile -t upkeep .
FROM node:22-slim AS build
WORKDIR /source
COPY . .
RUN npm ci && npm pack --ignore-scripts --pack-destination /tmp

FROM node:22-slim
# tini reaps the processes that servers orphan, which Node as process 1 would not.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates tini && rm -rf /var/lib/apt/lists/*
COPY --from=build /tmp/mcp-upkeep-*.tgz /tmp/
RUN npm install --global /tmp/mcp-upkeep-*.tgz && rm /tmp/mcp-upkeep-*.tgz && npm cache clean --force
# Install here whatever your stdio servers need.
USER node
EXPOSE 8737
HEALTHCHECK CMD ["node", "-e", "fetch('http://127.0.0.1:8737/healthz').then((r) => process.exit(r.ok ? 0 : 1))"]
ENTRYPOINT ["tini", "--", "upkeep"]
CMD ["serve", "--config", "/etc/upkeep/config.json", "--host", "0.0.0.0", "--log-format", "json"]
