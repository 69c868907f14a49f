# One image is both the server and a sandbox. From the top of the checkout:
#   docker build --file deploy/Dockerfile --tag useagent .
FROM node:22-trixie-slim AS node

FROM python:3.13-slim-trixie
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        bubblewrap build-essential ca-certificates curl git postgresql-client procps ripgrep tini \
    && rm -rf /var/lib/apt/lists/*
COPY --from=node /usr/local/bin/node /usr/local/bin/
COPY --from=node /usr/local/lib/node_modules/npm /usr/local/lib/node_modules/npm
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm \
    && ln -s ../lib/node_modules/npm/bin/npx-cli.js /usr/local/bin/npx

COPY requirements/base.txt /source/
RUN pip install --no-cache-dir --requirement /source/base.txt boto3
COPY pyproject.toml README.md /source/
COPY apps /source/apps
COPY templates /source/templates
COPY useagent /source/useagent
RUN pip install --no-cache-dir --no-deps /source && rm -r /source
COPY deploy/useagent-keeper /usr/local/bin/

# A new volume takes its owner from the folder that it covers.
RUN useradd --uid 1000 --create-home useagent \
    && install --directory --owner useagent --group useagent /data /engines /thread
USER 1000:1000
ENV USEAGENT_HOME=/data USEAGENT_ENGINES_DIR=/engines USEAGENT_HOST=0.0.0.0
# For Kubernetes, whose pods share no folder with the server: --build-arg ENGINES="claude codex".
# Their licences may forbid you to publish the image.
ARG ENGINES=""
RUN for engine in $ENGINES; do USEAGENT_HOME=/tmp/home useagent engines install "$engine" || exit; done; rm -rf /tmp/home
EXPOSE 8000
ENTRYPOINT ["tini", "--"]
CMD ["useagent", "serve"]
