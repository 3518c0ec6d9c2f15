FROM scratch
COPY agent /agent
USER 65532
ENTRYPOINT ["/agent"]
