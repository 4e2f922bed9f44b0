# From the top of the checkout: docker build -f deploy/Dockerfile -t sandlot .
ARG BASE=debian:12-slim

FROM ${BASE} AS build
COPY . /src
# A build step may not make the mount namespace that the guest image is built in, and needs none.
RUN printf '#!/bin/sh\nshift\nexec "$@"\n' >/usr/local/bin/unshare \
 && chmod +x /usr/local/bin/unshare \
 && SANDLOT_IMAGE_DIRECTORY=/out/images /src/scripts/setup \
 && install -s /src/build/sandlot /out/sandlot \
 && objdump -p /out/sandlot | awk '$1 == "NEEDED" { print "*/" $2 }' | xargs dpkg -S \
  | cut -d: -f1 | sort -u >/out/libraries

FROM ${BASE}
COPY --from=build /out/libraries /usr/share/sandlot/libraries
RUN apt-get -qq update \
 && xargs apt-get -qq -y install --no-install-recommends ca-certificates e2fsprogs \
    </usr/share/sandlot/libraries \
 && rm -r /var/lib/apt/lists/*
COPY --from=build /out/images /usr/share/sandlot/images
COPY --from=build /out/sandlot /usr/local/bin/sandlot
COPY deploy/entrypoint /usr/local/bin/sandlot-entrypoint
COPY deploy/from-guest-image /usr/local/bin/node
COPY deploy/from-guest-image /usr/local/bin/curl
ENV SANDLOT_IMAGE_DIRECTORY=/usr/share/sandlot/images \
    SANDLOT_SERVER_LISTEN=0.0.0.0:7263 \
    SANDLOT_PREVIEWS_LISTEN=0.0.0.0:7264 \
    SANDLOT_WORKSPACES_DISK=directory
EXPOSE 7263 7264
ENTRYPOINT ["sandlot-entrypoint"]
CMD ["serve"]
