ARG BASE
FROM $BASE
COPY --from=podprep:local /podprep /podprep
