FROM python:3.13-slim AS build
WORKDIR /opt/source
COPY . .
RUN python -m pip wheel --no-cache-dir --no-deps --wheel-dir /opt/wheel .

FROM python:3.13-slim
COPY --from=build /opt/wheel /opt/wheel
# `pinned` fixes the release of Faker, so that every build makes up the same values.
RUN python -m pip install --no-cache-dir "$(echo /opt/wheel/*.whl)[pinned,tls]"
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
EXPOSE 8642
# The image has no curl, and urllib would obey a proxy setting.
HEALTHCHECK --interval=2s --timeout=5s --start-period=30s --retries=5 \
    CMD ["python", "-c", "import http.client, sys; c = http.client.HTTPConnection('127.0.0.1', 8642); c.request('GET', '/control/health'); sys.exit(c.getresponse().status != 200)"]
# With no shell in between, SIGTERM reaches the server. Arguments to `docker run` are further options of `serve`.
ENTRYPOINT ["mcp-simulator", "serve", "--host", "0.0.0.0"]
