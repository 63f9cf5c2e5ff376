# From the repository's root: docker build -f deploy/Dockerfile -t fleetlog:0.1.0 .
ARG NODE_IMAGE=node:26-trixie-slim

FROM ${NODE_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json ./
# Or npm would run the build, whose sources are not here yet.
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM ${NODE_IMAGE}
# The broker runs git and kubectl, and tini reaps what they leave behind.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git kubectl tini \
    && rm -rf /var/lib/apt/lists/* \
    && ln -s /app/dist/tools/cli/fleetlog.js /usr/local/bin/fleetlog \
    && ln -s /app/dist/tools/cli/kslate.js /usr/local/bin/kslate
WORKDIR /app
COPY --from=build /app/package.json /app/LICENSE ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY --from=build /app/migrations migrations
COPY --from=build /app/deploy deploy
ENV NODE_ENV=production FLEETLOG_HOST=0.0.0.0 HOME=/tmp
USER 1000:1000
EXPOSE 7420 7421
ENTRYPOINT ["tini", "--", "fleetlog"]
CMD ["serve"]
