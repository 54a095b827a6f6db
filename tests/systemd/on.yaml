version: 1
log: /var/log/bpfsbx/decisions.jsonl
scopes:
  - {name: everyone, match: {all: true}, mode: audit}
  - {name: reader, match: {unit: reader@confined}, mode: enforce, workspace: /srv/work}
  - {name: private, match: {unit: private@confined}, mode: enforce, workspace: /srv/work}
