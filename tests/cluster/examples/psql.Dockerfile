# A third-party image whose uid is not podprep's, and appears in no pod spec.
FROM debian:local
USER 4242:4242
