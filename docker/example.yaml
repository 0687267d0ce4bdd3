# A config to start from. docs/settings.md lists every key.
seeds:
  - https://example.org/
name: example
description: The example site, in full
operator: Example Archive
scope: prefix
exclude:
  - '[?&]print='
time_limit: 2h
