FROM python:3.15-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /src
COPY . .
RUN UV_PROJECT_ENVIRONMENT=/opt/evalsite uv sync --frozen --no-dev --no-editable --no-cache

FROM python:3.15-slim
RUN useradd --system --uid 10001 --home-dir /data evalsite && install -d -o evalsite -m 700 /data
COPY --from=build /opt/evalsite /opt/evalsite
ENV PATH=/opt/evalsite/bin:$PATH EVALSITE_HOME=/data PYTHONUNBUFFERED=1
USER evalsite
WORKDIR /data
VOLUME /data
EXPOSE 8000
CMD ["evalsite", "serve", "--host", "0.0.0.0", "--port", "8000"]
