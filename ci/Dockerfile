# ci/package && docker build --file ci/Dockerfile --tag selftest:local .

# The container runtime brings the driver, and the driver has no CUPTI. One for each major version of CUDA.
# A driver takes a CUPTI that is older than itself, and may refuse a newer one.
FROM python:3.12-slim-bookworm AS cupti
ARG CUPTI="nvidia-cuda-cupti-cu12==12.9.79 nvidia-cuda-cupti==13.0.85"
RUN pip install --no-cache-dir --no-deps --only-binary :all: --target /opt/cupti $CUPTI

FROM debian:bookworm-slim
ARG TARGETARCH
COPY --from=cupti /opt/cupti /opt/cupti
RUN --mount=source=target/package,target=/package dpkg --install /package/selftest_*_"$TARGETARCH".deb
# The reference library looks for wheels on PYTHONPATH. NVIDIA_VISIBLE_DEVICES is left for the scheduler to set.
ENV PYTHONPATH=/opt/cupti NVIDIA_DRIVER_CAPABILITIES=compute,utility
ENTRYPOINT ["selftest"]
CMD ["qualify"]
