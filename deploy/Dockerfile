# From the top of the checkout: docker build -f deploy/Dockerfile -t sandlot .
ARG BASE=debian:12-slim

# FastGPT's code expects Node 24. This is the build of it that the tests use.
FROM mambaorg/micromamba:2 AS node
USER root
RUN micromamba create --quiet --yes --prefix /opt/node --channel conda-forge nodejs=24

FROM ${BASE} AS build
COPY --from=node /opt/node /opt/node
COPY . /src
# A build step may not make the mount namespace that the guest image is built in, and needs none.
RUN printf '#!/bin/sh\nshift\nexec "$@"\n' >/usr/local/bin/unshare \
 && chmod +x /usr/local/bin/unshare \
 && export SANDLOT_IMAGE_DIRECTORY=/out/images \
 && /src/scripts/setup \
 && plain=$(/src/build/sandlot image build) \
 && SANDLOT_IMAGE_NODE=/opt/node /src/build/sandlot image build \
 && rm -r "$plain" "$plain.about" \
 && DESTDIR=/out cmake --install /src/build --strip \
 && DESTDIR=/out cmake --install /src/build --component container \
 && objdump -p /src/build/sandlot | awk '$1 == "NEEDED" { print "*/" $2 }' | xargs dpkg -S \
  | cut -d: -f1 | sort -u >/out/libraries

FROM ${BASE}
COPY --from=build /out/libraries /usr/share/sandlot/libraries
RUN apt-get -qq update \
 && xargs apt-get -qq -y install --no-install-recommends ca-certificates e2fsprogs \
    </usr/share/sandlot/libraries \
 && rm -r /var/lib/apt/lists/*
COPY --from=build /out/images /usr/share/sandlot/images
COPY --from=node /opt/node /opt/node
COPY --from=build /out/usr/local /usr/local
ENV SANDLOT_IMAGE_DIRECTORY=/usr/share/sandlot/images \
    SANDLOT_IMAGE_NODE=/opt/node \
    SANDLOT_SERVER_LISTEN=0.0.0.0:7263 \
    SANDLOT_PREVIEWS_LISTEN=0.0.0.0:7264 \
    SANDLOT_WORKSPACES_DISK=directory
EXPOSE 7263 7264
ENTRYPOINT ["sandlot-entrypoint"]
CMD ["serve"]
